//! A problem's size, as the command line gives it.

use std::fmt;
use std::num::IntErrorKind;
use std::str::FromStr;

use anyhow::{Result, bail};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Shape {
    pub fn flops(self) -> f64 {
        2.0 * self.m as f64 * self.n as f64 * self.k as f64
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}x{}x{}", self.m, self.n, self.k)
    }
}

/// `MxNxK` or `BxMxNxK`.
#[derive(Clone, Debug)]
pub(super) struct ShapeArgument(Vec<usize>);

impl FromStr for ShapeArgument {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = |text: &str| match text.trim().parse::<usize>() {
            // Such a problem is too large, which is for the device to say; it is not misspelt.
            Err(error) if *error.kind() == IntErrorKind::PosOverflow => Some(usize::MAX),
            parsed => parsed.ok(),
        };
        let sizes: Option<Vec<usize>> = text.split(['x', 'X', '×', '*', ',']).map(size).collect();
        let sizes = sizes.filter(|sizes| matches!(sizes.len(), 3 | 4));
        sizes.map(Self).ok_or_else(|| "write MxNxK, as in 1024x4096x512".to_owned())
    }
}

impl ShapeArgument {
    pub fn shape(&self) -> Result<Shape> {
        match self.0[..] {
            [m, n, k] => Ok(Shape { m, n, k }),
            _ => bail!("batches (BxMxNxK) are not supported yet; give MxNxK"),
        }
    }
}

/// `NAME=VALUE`.
pub(super) fn assignment<T: FromStr<Err: fmt::Display>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((
        name.trim().to_lowercase(),
        value.trim().parse().map_err(|error: T::Err| error.to_string())?,
    ))
}

/// Refuses an option's names that are not `known`, and those that it gives twice.
pub(super) fn check_names<T>(option: &str, given: &[(String, T)], known: &[&str]) -> Result<()> {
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
pub(super) fn lookup<'a, T>(given: &'a [(String, T)], name: &str) -> Option<&'a T> {
    given.iter().find(|(known, _)| known == name).map(|(_, value)| value)
}
