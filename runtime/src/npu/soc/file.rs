//! Reads SoC files, and refuses those that describe no possible chip.

use std::sync::Arc;

use serde_yaml::{Mapping, Value};

use super::timing::RATE;
use super::{Bytes, Chip, Soc};
use crate::{DType, Error, Result, text};

const FORMAT: u32 = 1;

macro_rules! built_in {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../socs/", $name, ".yaml")))),*]
    };
}

pub(super) const BUILT_IN: &[(&str, &str)] = built_in![
    "Ascend910A",
    "Ascend910B1",
    "Ascend910B2",
    "Ascend910B3",
    "Ascend910B4",
    "Ascend910_9391",
    "Ascend950PR",
    "Ascend950DT"
];

/// The vendor's other names for built-in chips.
const ALIASES: [(&str, &str); 3] = [
    ("Ascend950", "Ascend950PR"),
    ("Ascend950PR_9589", "Ascend950PR"),
    ("Ascend950DT_9591", "Ascend950DT"),
];

pub(super) fn built_in_index(name: &str) -> Result<usize> {
    let short = |name: &str| text::fold(name).trim_start_matches("ascend").to_owned();
    let alias = ALIASES.iter().find(|(alias, _)| short(alias) == short(name));
    Soc::names()
        .position(|known| short(known) == short(alias.map_or(name, |(_, meant)| meant)))
        .ok_or_else(|| Error::unknown("SoC", name, Soc::names()))
}

pub(super) fn built_in(index: usize) -> Result<Soc, String> {
    let name = BUILT_IN[index].0;
    parse(&format!("{{format: {FORMAT}, name: {name}, extends: {name}}}"))
}

pub(super) fn parse(yaml: &str) -> Result<Soc, String> {
    let written = keys(yaml)?;
    let keys = Value::Mapping(with_base(written.clone())?);
    let chip: Chip = serde_path_to_error::deserialize(keys).map_err(|error| error.to_string())?;
    let soc = Soc(Arc::new(Chip { written, ..chip }));
    validate(&soc)?;
    Ok(soc)
}

fn keys(yaml: &str) -> Result<Mapping, String> {
    serde_yaml::from_str(yaml).map_err(|error| error.to_string())
}

/// A file's keys, laid over those of the built-in chip that it `extends`. A null removes an entry.
fn with_base(mut keys: Mapping) -> Result<Mapping, String> {
    let Some(base) = keys.remove("extends") else { return Ok(keys) };
    let base = base.as_str().ok_or("`extends` takes the name of a built-in chip")?;
    let index = built_in_index(base).map_err(|error| error.to_string())?;
    let mut merged = with_base(self::keys(BUILT_IN[index].1)?)?;
    for (key, value) in keys {
        match (merged.get_mut(&key), value) {
            (Some(Value::Mapping(section)), Value::Mapping(changes)) => {
                section.extend(changes);
                section.retain(|_, value| !value.is_null());
            }
            (_, value) => drop(merged.insert(key, value)),
        }
    }
    Ok(merged)
}

fn validate(soc: &Soc) -> Result<(), String> {
    let chip = &*soc.0;
    if chip.format != FORMAT {
        return Err(format!("this release reads SoC format {FORMAT}, not {}", chip.format));
    }
    for (key, name) in [("name", &chip.name), ("architecture", &chip.architecture)] {
        if name.is_empty() || name.contains(char::is_control) {
            return Err(format!("`{key}` must be one line of text"));
        }
    }
    within("cube_cores", chip.cube_cores, [1, 256])?;
    within("vectors_per_cube", chip.vectors_per_cube, [0, 2])?;
    within("hf32_mantissa_bits", chip.hf32_mantissa_bits, [1, 22])?;
    validate_types(chip)?;
    if soc.is_coupled() && chip.unit_flag {
        return Err(
            "a coupled core (`vectors_per_cube: 0`) has no fixpipe, and so no `unit_flag`".into()
        );
    }
    within("mhz", chip.mhz, RATE)?;
    within("event_ids", chip.event_ids, [2, 8])?;
    within("queue_depth", chip.queue_depth, [4, 64])?;
    let Bytes { l1, l0a, l0b, l0c, ub, bias_table, l2, hbm } = chip.bytes;
    for (key, bytes) in [("l1", l1), ("l0a", l0a), ("l0b", l0b), ("l0c", l0c), ("ub", ub)] {
        within(&format!("bytes.{key}"), bytes, [1 << 10, 16 << 20])?;
    }
    within("bytes.bias_table", bias_table, [0, 1 << 20])?;
    within("bytes.l2", l2, [1 << 20, 4 << 30])?;
    within("bytes.hbm", hbm, [1 << 20, 1 << 42])?;
    for (dtype, &depth) in &chip.cube_k_per_cycle {
        within(&format!("cube_k_per_cycle.{dtype}"), depth, [1, 1024])?;
    }
    chip.timing.validate()?;
    validate_bounds(chip)
}

fn validate_bounds(chip: &Chip) -> Result<(), String> {
    for (key, &[low, high]) in &chip.bounds {
        let Some((.., range)) = chip.timing.iter().find(|(name, ..)| name == key) else {
            let names = chip.timing.iter().map(|(name, ..)| name);
            return Err(format!("`bounds`: {}", Error::unknown("timing parameter", key, names)));
        };
        [low, high].into_iter().try_for_each(|end| within(&format!("bounds.{key}"), end, range))?;
        if !(0.0 < low && low < high) {
            return Err(format!("`bounds.{key}` must be a positive number and then a larger one"));
        }
    }
    Ok(())
}

/// Every chip passes sums on as they are, and no unit has types that the model cannot give it.
fn validate_types(chip: &Chip) -> Result<(), String> {
    use DType::*;
    type Types<'a> = &'a [DType];
    let multiplied: Vec<DType> = chip.cube_k_per_cycle.keys().copied().collect();
    let drained: &[DType] = if chip.vectors_per_cube == 0 { &[] } else { &[F32, I32] };
    let lists: [(_, Types, Types, Types); 5] = [
        ("cube_k_per_cycle", &multiplied, &[], &[I32]),
        ("bias_types", &chip.bias_types, &[], &[Hf32, F8e4m3, F8e5m2, I8, I4]),
        ("fixpipe_types", &chip.fixpipe_types, drained, &[Hf32, I8, I4]),
        ("vector_reads", &chip.vector_reads, &[F32, I32], &[Hf32]),
        ("vector_writes", &chip.vector_writes, &[F32, I32], &[Hf32, I4]),
    ];
    for (key, list, needed, impossible) in lists {
        if let Some(dtype) = needed.iter().find(|dtype| !list.contains(dtype)) {
            return Err(format!("`{key}` must have {dtype}, the type of sums"));
        }
        if let Some(dtype) = impossible.iter().find(|dtype| list.contains(dtype)) {
            return Err(format!("`{key}` cannot have {dtype}"));
        }
    }
    if multiplied.is_empty() { Err("`cube_k_per_cycle` names no type".into()) } else { Ok(()) }
}

pub(super) fn within<T>(key: &str, value: T, [low, high]: [T; 2]) -> Result<(), String>
where
    T: PartialOrd + std::fmt::Display,
{
    if low <= value && value <= high {
        Ok(())
    } else {
        Err(format!("`{key}` is {value}, and must be from {low} to {high}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::Space;

    #[test]
    fn built_in_chips_have_their_published_peaks() {
        let published = [262.1, 363.7, 353.9, 294.9, 245.8, 363.7, 432.5, 530.8];
        for (name, tflops) in Soc::names().zip(published) {
            let soc = Soc::named(name).unwrap();
            assert_eq!(soc.name(), name);
            assert!((soc.peak_tflops(DType::F16).unwrap() - tflops).abs() < 0.05, "{name}");
        }
    }

    #[test]
    fn a_file_overrides_single_keys_of_its_base() {
        let soc = parse("name: Mine\nextends: 910b4\nbytes: {l1: 262144}").unwrap();
        assert_eq!(soc.capacity(Space::L1), 262144);
        assert_eq!(soc.capacity(Space::L0c), 131072);
        assert_eq!(soc.cube_cores(), 20);
    }

    #[test]
    fn an_impossible_chip_names_its_key() {
        let problem = |yaml| parse(yaml).unwrap_err();
        assert!(problem("extends: 910B2\ncube_cores: 0").contains("`cube_cores` is 0"));
        assert!(problem("extends: 910B2\ntiming: {hbm_gb_s: .nan}").contains("hbm_gb_s"));
        assert!(problem("extends: 910B2\nbytes: {l1: big}").contains("bytes.l1"));
    }
}
