//! Whose measurements a chip's timing parameters were fitted to.

use super::{Chip, Soc};

/// Where a chip's timing parameters come from, and so how far its simulated times can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance<'a> {
    /// They were fitted to measurements of this very chip, which the text describes.
    Fitted(&'a str),
    /// The parameters come from the built-in chip of this name. No measurement of this chip was in
    /// the fit.
    Borrowed(&'a str),
    /// The parameters are not based on any measurement.
    Uncalibrated,
}

impl Provenance<'_> {
    /// What to say after a time, unless the chip itself was measured.
    pub fn caveat(self) -> Option<String> {
        match self {
            Self::Fitted(_) => None,
            Self::Borrowed(lender) => Some(format!("parameters borrowed from {lender}")),
            Self::Uncalibrated => Some("uncalibrated".to_owned()),
        }
    }
}

impl Soc {
    /// Where the chip's timing parameters come from.
    pub fn provenance(&self) -> Provenance<'_> {
        match (&self.0.calibration, self.0.lender) {
            (None, _) => Provenance::Uncalibrated,
            (Some(_), Some(lender)) => Provenance::Borrowed(lender),
            (Some(measurements), None) => Provenance::Fitted(measurements),
        }
    }

    /// The measurements of this very chip that its timing was fitted to, in words. With `None`,
    /// its parameters are [borrowed or uncalibrated](Self::provenance).
    pub fn calibration(&self) -> Option<&str> {
        self.0.calibration.as_deref().filter(|_| self.0.lender.is_none())
    }
}

/// The built-in chip whose parameters a user's chip borrows. Its file has that chip's `calibration`,
/// by extending `base` or as an edited copy, but describes another chip than the one measured.
pub(super) fn lender(chip: &Chip, base: Option<&'static str>) -> Option<&'static str> {
    let built_in = |name| Some((name, Soc::named(name).ok()?.0));
    let mut origins = base.into_iter().chain(Soc::names()).filter_map(built_in);
    let (name, origin) = origins.find(|(_, origin)| origin.calibration == chip.calibration)?;
    origin.lender.or((figures(chip) != figures(&origin)).then_some(name))
}

/// The chip without what only its file is called or may be fitted to.
fn figures(chip: &Chip) -> Chip {
    let (name, written, bounds) = Default::default();
    Chip { format: None, name, written, bounds, ..chip.clone() }
}
