//! A problem, as the command line gives it.

use std::fmt;
use std::num::IntErrorKind;
use std::ops::RangeInclusive;

use anyhow::{Result, bail};

use super::number;

/// Whole numbers with `x` or a comma between them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Sizes(pub Vec<usize>);

impl fmt::Display for Sizes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.iter().map(usize::to_string).collect::<Vec<_>>().join("x"))
    }
}

/// Whether an item of a list is the rest of the one before it, as the `024` of `1,024,512,256` is.
pub(crate) fn is_thousands(item: &str) -> bool {
    item.len() == 3 && item.starts_with('0')
}

pub(crate) fn sizes(text: &str, count: RangeInclusive<usize>, form: &str) -> Result<Sizes, String> {
    const CROSSES: [char; 4] = ['x', 'X', '×', '*'];
    // As Python prints a tuple or a list.
    let unwrap = |[open, close]: [char; 2]| text.trim().strip_prefix(open)?.strip_suffix(close);
    let text = [['(', ')'], ['[', ']']].into_iter().find_map(unwrap).unwrap_or(text);
    let size = |digits: &str| match digits.parse::<usize>() {
        // Such a problem is too large, which is for the device to say; it is not misspelt.
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Some(usize::MAX),
        parsed => parsed.ok(),
    };
    let sizes: Option<Vec<usize>> = if text.contains(CROSSES) {
        text.split(CROSSES).map(|it| size(&number::ungrouped(it.trim(), ',')?)).collect()
    } else {
        text.split(',').map(|it| size(Some(it.trim()).filter(|it| !is_thousands(it))?)).collect()
    };
    sizes
        .filter(|sizes| count.contains(&sizes.len()))
        .map(Sizes)
        .ok_or_else(|| format!("write {form}"))
}

pub(crate) fn shape(text: &str) -> Result<Sizes, String> {
    sizes(text, 3..=4, "MxNxK, as in 1024x4096x512; or BxMxNxK for a batch, or NxCxHxW for conv2d")
}

/// What completes a shape.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub(crate) struct Details {
    /// grouped_gemm: each group's size, as in 128,0,37; or a count, for an even split [default: 4]
    #[arg(long, value_name = "SIZES|COUNT", value_parser = |text: &str| sizes(text, 1..=usize::MAX, "sizes, as in 128,0,37, or a count"))]
    pub groups: Option<Sizes>,

    /// conv2d: the number of filters, and their rows and columns [default: 64x3x3]
    #[arg(long, value_name = "OxRxS", value_parser = |text: &str| sizes(text, 3..=3, "OxRxS, as in 64x3x3"))]
    pub filter: Option<Sizes>,

    /// conv2d: one stride, or down and across [default: 1]
    #[arg(long, value_name = "N|YxX", value_parser = |text: &str| sizes(text, 1..=2, "2, or 2x1"))]
    pub stride: Option<Sizes>,

    /// conv2d: one padding, or down and across, or top, left, bottom and right [default: 0]
    #[arg(long, value_name = "N|YxX|T,L,B,R", value_parser = |text: &str| sizes(text, 1..=4, "1, or 1x0, or 1,1,0,0"))]
    pub padding: Option<Sizes>,

    /// conv2d: one dilation, or down and across [default: 1]
    #[arg(long, value_name = "N|YxX", value_parser = |text: &str| sizes(text, 1..=2, "2, or 2x1"))]
    pub dilation: Option<Sizes>,

    /// The elements from one line of a matrix to the next, as in a=4100
    #[arg(long = "pitch", value_name = "NAME=N", value_parser = assignment::<usize>, value_delimiter = ',')]
    pub pitches: Vec<(String, usize)>,
}

impl Details {
    /// The options of a convolution that are given, each by its name here and in the operator.
    pub fn sliding(&self) -> impl Iterator<Item = (&'static str, &'static str, &Sizes)> {
        let all = [
            ("--stride", "strides", &self.stride),
            ("--padding", "pads", &self.padding),
            ("--dilation", "dilations", &self.dilation),
        ];
        all.into_iter().filter_map(|(flag, option, sizes)| Some((flag, option, sizes.as_ref()?)))
    }

    pub fn is_for_conv(&self) -> bool {
        self.filter.is_some() || self.sliding().next().is_some()
    }
}

/// `NAME=VALUE`.
pub(crate) fn assignment<T: std::str::FromStr<Err: fmt::Display>>(
    text: &str,
) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((
        name.trim().to_lowercase(),
        value.trim().parse().map_err(|error: T::Err| error.to_string())?,
    ))
}

/// Refuses an option's names that are not `known`, and those that it gives twice.
pub(crate) fn check_names<T>(option: &str, given: &[(String, T)], known: &[&str]) -> Result<()> {
    for (index, (name, _)) in given.iter().enumerate() {
        if !known.contains(&name.as_str()) {
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            bail!("{option} names `{name}`, which this recipe does not take; it takes {known}");
        }
        if given[..index].iter().any(|(earlier, _)| earlier == name) {
            bail!("{option} gives `{name}` twice");
        }
    }
    Ok(())
}

/// What an option gives for a name.
pub(crate) fn lookup<'a, T>(given: &'a [(String, T)], name: &str) -> Option<&'a T> {
    given.iter().find(|(known, _)| known == name).map(|(_, value)| value)
}
