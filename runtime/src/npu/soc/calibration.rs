//! What `calibrate` and `tune` need of a chip. Shared with the generator; not public API.

use std::sync::Arc;

use serde_yaml::Value;

use super::Soc;
pub use super::timing::Timing;

/// A timing parameter that may be fitted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parameter {
    /// Its key under `timing`.
    pub name: &'static str,
    /// Its value, which a SoC file may put outside the bounds.
    pub value: f64,
    /// The least and the most that is physically plausible. Both are positive.
    pub bounds: [f64; 2],
}

/// Those of a chip's parameters that its file gives bounds for.
pub fn parameters(soc: &Soc) -> Vec<Parameter> {
    let bounded =
        |(name, value, _)| Some(Parameter { name, value, bounds: *soc.0.bounds.get(name)? });
    soc.0.timing.iter().filter_map(bounded).collect()
}

/// The chip with these values of its parameters.
pub fn with(soc: &Soc, parameters: &[Parameter]) -> Soc {
    let mut chip = (*soc.0).clone();
    parameters.iter().for_each(|parameter| chip.timing.set(parameter.name, parameter.value));
    Soc(Arc::new(chip))
}

/// All of a chip's parameters.
pub fn timing(soc: &Soc) -> &Timing {
    &soc.0.timing
}

/// The SoC file of that chip, under another name. `origin` says what the values were fitted to.
pub fn file(soc: &Soc, parameters: &[Parameter], name: &str, origin: &str) -> String {
    let mut keys = soc.0.written.clone();
    keys.insert("name".into(), name.into());
    keys.insert("calibration".into(), origin.into());
    let timing = keys.entry("timing".into()).or_insert(Value::Null);
    parameters.iter().for_each(|parameter| timing[parameter.name] = parameter.value.into());
    serde_yaml::to_string(&keys).expect("what was read as YAML can be written as YAML")
}
