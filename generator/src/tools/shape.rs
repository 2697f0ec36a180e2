//! Shapes, and the options that complete one.

use std::fmt;
use std::num::IntErrorKind;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::Deserialize;

use super::error::bail;
use super::{Error, Result, number};

/// A list of sizes, such as a shape. It parses from `1024x4096x512` or `1024,4096,512`.
///
/// A shape is m, n, k; or batch, m, n, k; or N, C, H, W for a convolution; or batch, heads, queries
/// and keys for attention.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Written")]
pub struct Sizes(pub Vec<usize>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "sizes are whole numbers from 0, as in [64, 32, 16] or \"64x32x16\"")]
enum Written {
    One(usize),
    List(Vec<usize>),
    Text(String),
}

impl TryFrom<Written> for Sizes {
    type Error = Error;

    fn try_from(written: Written) -> Result<Self> {
        match written {
            Written::One(size) => Ok(Self(vec![size])),
            Written::List(sizes) => Ok(Self(sizes)),
            Written::Text(text) => text.parse(),
        }
    }
}

impl<const N: usize> From<[usize; N]> for Sizes {
    fn from(sizes: [usize; N]) -> Self {
        Self(sizes.into())
    }
}

impl FromStr for Sizes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        sizes(text, 1..=usize::MAX, "sizes with `x` between them, as in 1024x4096x512")
            .map_err(|how| Error::Invalid(format!("`{text}` is not a list of sizes; {how}")))
    }
}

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

/// How many sizes an option takes, and how to write them.
pub(crate) struct Form(RangeInclusive<usize>, &'static str);

impl Form {
    pub const SHAPE: Self = Self(
        3..=4,
        "MxNxK, as in 1024x4096x512; or BxMxNxK for a batch, NxCxHxW for conv2d, or BxHxQxKV for attention",
    );
    pub const GROUPS: Self = Self(1..=usize::MAX, "sizes, as in 128,0,37, or a count");
    pub const FILTER: Self = Self(3..=3, "OxRxS, as in 64x3x3");
    pub const STRIDE: Self = Self(1..=2, "2, or 2x1");
    pub const PADDING: Self = Self(1..=4, "1, or 1x0, or 1,1,0,0");

    pub fn parse(&self, text: &str) -> Result<Sizes, String> {
        sizes(text, self.0.clone(), self.1)
    }

    /// For sizes that a program gives, which have not been through `parse`.
    pub fn check(&self, name: &str, sizes: Option<&Sizes>) -> Result<()> {
        let misfit = sizes.filter(|sizes| !self.0.contains(&sizes.0.len()));
        if let Some(Sizes(sizes)) = misfit {
            bail!("`{name}` is {sizes:?}; write {}", self.1);
        }
        Ok(())
    }
}

pub(crate) fn shape(text: &str) -> Result<Sizes, String> {
    Form::SHAPE.parse(text)
}

/// What a problem needs besides its shape: groups, a convolution's geometry, heads, and pitches.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Details {
    /// For a grouped GEMM: each group's size, or one count for an even split. The default is 4.
    pub groups: Option<Sizes>,
    /// For a convolution: the number of filters, and their rows and columns. The default is 64x3x3.
    pub filter: Option<Sizes>,
    /// For a convolution: one stride, or down and across.
    pub stride: Option<Sizes>,
    /// For a convolution: one padding; or down and across; or top, left, bottom and right.
    pub padding: Option<Sizes>,
    /// For a convolution: one dilation, or down and across.
    pub dilation: Option<Sizes>,
    /// For attention: the heads of k and v. The default is the heads of q.
    pub kv_heads: Option<usize>,
    /// For each named matrix, the number of elements from the start of one line to the next.
    pub pitches: Vec<(String, usize)>,
}

impl Details {
    pub(super) fn check(&self) -> Result<()> {
        Form::GROUPS.check("groups", self.groups.as_ref())?;
        Form::FILTER.check("filter", self.filter.as_ref())?;
        Form::STRIDE.check("stride", self.stride.as_ref())?;
        Form::PADDING.check("padding", self.padding.as_ref())?;
        Form::STRIDE.check("dilation", self.dilation.as_ref())
    }

    /// The options of a convolution that are given, each by its name here and in the operator.
    pub(super) fn sliding(&self) -> impl Iterator<Item = (&'static str, &'static str, &Sizes)> {
        let all = [
            ("--stride", "strides", &self.stride),
            ("--padding", "pads", &self.padding),
            ("--dilation", "dilations", &self.dilation),
        ];
        all.into_iter().filter_map(|(flag, option, sizes)| Some((flag, option, sizes.as_ref()?)))
    }

    pub(super) fn is_for_conv(&self) -> bool {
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

/// Refuses a name that an option gives twice, or that is not among the `known` names.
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
