//! What `calibrate` and `tune` need of a chip. Shared with the generator; not public API.

use std::sync::Arc;

use super::file::FORMAT;
pub use super::timing::Timing;
use super::{Soc, migration};
use crate::yaml::{self, Node};

/// A timing parameter that may be fitted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parameter {
    /// The parameter's key under `timing` in a SoC file.
    pub name: &'static str,
    /// The parameter's value, which a SoC file may put outside the bounds.
    pub value: f64,
    /// The least and the most that is physically plausible. Both are positive.
    pub bounds: [f64; 2],
}

/// The timing parameters for which a chip's file gives bounds.
pub fn parameters(soc: &Soc) -> Vec<Parameter> {
    let bounded =
        |(name, value, _)| Some(Parameter { name, value, bounds: *soc.0.bounds.get(name)? });
    soc.0.timing.iter().filter_map(bounded).collect()
}

/// A copy of the chip with these parameter values.
pub fn with(soc: &Soc, parameters: &[Parameter]) -> Soc {
    let mut chip = (*soc.0).clone();
    parameters.iter().for_each(|parameter| chip.timing.set(parameter.name, parameter.value));
    Soc(Arc::new(chip))
}

/// A copy of the chip on which no launch is a kernel's first.
pub fn set_up(soc: &Soc) -> Soc {
    let mut chip = (*soc.0).clone();
    chip.timing.first_mixed_launch_us = 0.0;
    Soc(Arc::new(chip))
}

/// All of a chip's parameters.
pub fn timing(soc: &Soc) -> &Timing {
    &soc.0.timing
}

/// The SoC file of that chip, under another name. `origin` says what the values were fitted to.
pub fn file(soc: &Soc, parameters: &[Parameter], name: &str, origin: &str) -> String {
    let mut keys = yaml::read(&soc.0.written, "SoC", FORMAT).expect("the chip was read from this");
    migration::migrate(&mut keys);
    let mut timing = keys.remove("timing").unwrap_or_default();
    // Left out, these would follow the fitted parameters that they were once part of.
    let is_split_off = |name| migration::SPLIT_OFF.iter().any(|it| it.0 == name);
    for (name, value, _) in soc.0.timing.iter().filter(|it| is_split_off(it.0)) {
        timing.set(name, Node::scalar(value));
    }
    parameters.iter().for_each(|it| timing.set(it.name, Node::scalar(it.value)));
    keys.set("name", Node::scalar(name));
    keys.set("calibration", Node::scalar(origin));
    keys.set("timing", timing);
    yaml::write(&keys)
}
