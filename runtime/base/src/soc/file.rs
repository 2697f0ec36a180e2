//! Reads SoC files, and refuses those that describe no possible chip.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::timing::RATE;
use super::{Bytes, CastRoute, Chip, Soc, migration, provenance};
use crate::isa::{Form, Memory, Mnemonic, Number};
use crate::yaml::{self, Kind, Node};
use crate::{DType, Error, Result, text};

pub(super) const FORMAT: u32 = 1;

macro_rules! built_in {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../socs/", $name, ".yaml")))),*]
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
    let (name, file) = BUILT_IN[index];
    let own = yaml::read(file, "SoC", FORMAT)?;
    let lender = base_of(&own)?.filter(|_| own.get("calibration").is_none()).map(|(name, _)| name);
    read_chip(&format!("{{format: {FORMAT}, name: {name}, extends: {name}}}"), |_, _| lender)
}

pub(super) fn parse(text: &str) -> Result<Soc, String> {
    read_chip(text, provenance::lender)
}

/// `lender` is given the chip, and the name of the one that it extends.
fn read_chip(
    text: &str,
    lender: impl FnOnce(&Chip, Option<&'static str>) -> Option<&'static str>,
) -> Result<Soc, String> {
    let mut own = yaml::read(text, "SoC", FORMAT)?;
    migration::migrate(&mut own);
    let base = base_of(&own)?.map(|(name, _)| name);
    let lists_instructions = own.get("instructions").is_some();
    let mut chip = Chip { written: text.to_owned(), ..yaml::typed(&with_base(own)?)? };
    if !lists_instructions {
        adopt_generation(&mut chip)?;
    }
    let mut chip = lend_promised(chip);
    chip.bounds = named_bounds(&chip)?;
    chip.lender = lender(&chip, base);
    let soc = Soc(Arc::new(chip));
    validate(&soc)?;
    Ok(soc)
}

/// Gives a chip the instructions of the generation that its cores belong to, unless it has
/// inherited those. A file of version 0.1.0 lists none.
fn adopt_generation(chip: &mut Chip) -> Result<(), String> {
    let has = |mnemonic, from, to| chip.instructions.has(mnemonic, Form::Path(from, to));
    let is_coupled = chip.vectors_per_cube == 0;
    if has(Mnemonic::DataCopy, Memory::Global, Memory::L1)
        && has(Mnemonic::Fixpipe, Memory::L0c, Memory::Global) != is_coupled
        && (is_coupled || has(Mnemonic::LoadDataV2, Memory::L1, Memory::L0a) == chip.l0a_is_zn)
    {
        return Ok(());
    }
    let name = match (is_coupled, chip.l0a_is_zn) {
        (true, _) => "Ascend910A",
        (false, false) => "Ascend910B2",
        (false, true) => "Ascend950PR",
    };
    let generation = Soc::named(name).map_err(|error| error.to_string())?.0;
    chip.instructions = generation.instructions.clone();
    chip.stand_ins = generation.stand_ins.clone();
    chip.unmeasured = generation.unmeasured.clone();
    if chip.bytes.fixpipe == 0 {
        chip.bytes.fixpipe = generation.bytes.fixpipe;
    }
    Ok(())
}

/// Adds a stand-in for each conversion that the chip's lists of types promise, and for the copy to
/// its bias table, where its instructions give no way.
fn lend_promised(mut chip: Chip) -> Chip {
    let soc = Soc(Arc::new(chip.clone()));
    let numbers = |dtypes: &[DType]| Vec::from_iter(dtypes.iter().copied().map(Number::of));
    let mut wanted = Vec::new();
    for from in numbers(&chip.vector_reads) {
        wanted.push((from, Number::F32));
        wanted.extend((from.bits() <= 8).then_some((from, Number::F16)));
        wanted.extend((from == Number::I4).then_some((Number::F16, from)));
    }
    wanted.extend(numbers(&chip.vector_writes).into_iter().map(|to| (Number::F32, to)));
    for (from, to) in wanted {
        if from != to && soc.cast_route(from, to) == CastRoute::StandIn {
            chip.stand_ins.insert(Mnemonic::CastRint, Form::Conversion(from, to));
        }
    }
    let to_table = Form::Path(Memory::L1, Memory::BiasTable);
    if chip.bytes.bias_table > 0 && !soc.has(Mnemonic::DataCopy, to_table) {
        chip.stand_ins.insert(Mnemonic::DataCopy, to_table);
    }
    chip
}

/// The name and the file of the built-in chip that a file `extends`.
fn base_of(keys: &Node) -> Result<Option<(&'static str, &'static str)>, String> {
    let Some(base) = keys.get("extends") else { return Ok(None) };
    let base = base.text().ok_or("`extends` takes the name of a built-in chip")?;
    Ok(Some(BUILT_IN[built_in_index(base).map_err(|error| error.to_string())?]))
}

/// A file's keys, laid over those of the built-in chip that it `extends`. A null removes an entry.
fn with_base(mut keys: Node) -> Result<Node, String> {
    let Some((_, base)) = base_of(&keys)? else { return Ok(keys) };
    keys.remove("extends");
    let base = with_base(yaml::read(base, "SoC", FORMAT)?)?;
    if let Kind::Map(entries) = &mut keys.kind {
        for (key, section) in entries {
            if let Some(inherited) = key.text().and_then(|key| base.get(key)) {
                inherit(section, inherited);
            }
            if let Kind::Map(entries) = &mut section.kind {
                entries.retain(|(_, value)| !matches!(value.kind, Kind::Null));
            }
        }
    }
    inherit(&mut keys, &base);
    Ok(keys)
}

/// Copies into a map the entries that it lacks from another map.
fn inherit(own: &mut Node, base: &Node) {
    let (Kind::Map(own), Kind::Map(base)) = (&mut own.kind, &base.kind) else { return };
    let meaning = |(key, _): &(Node, Node)| {
        key.text()
            .map(|key| key.parse().map_or_else(|_| text::fold(key), |it: DType| it.to_string()))
    };
    let given: Vec<_> = own.iter().map(meaning).collect();
    own.extend(base.iter().filter(|entry| !given.contains(&meaning(entry))).cloned());
}

fn validate(soc: &Soc) -> Result<(), String> {
    let chip = &*soc.0;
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
    let Bytes { l1, l0a, l0b, l0c, ub, bias_table, fixpipe, l0a_mx, l0b_mx, l2, hbm } = chip.bytes;
    for (key, bytes) in [("l1", l1), ("l0a", l0a), ("l0b", l0b), ("l0c", l0c), ("ub", ub)] {
        within(&format!("bytes.{key}"), bytes, [1 << 10, 16 << 20])?;
    }
    within("bytes.bias_table", bias_table, [0, 1 << 20])?;
    within("bytes.fixpipe", fixpipe, [0, 1 << 20])?;
    within("bytes.l0a_mx", l0a_mx, [0, 1 << 20])?;
    within("bytes.l0b_mx", l0b_mx, [0, 1 << 20])?;
    within("bytes.l2", l2, [1 << 20, 4 << 30])?;
    within("bytes.hbm", hbm, [1 << 20, 1 << 42])?;
    for (dtype, &depth) in &chip.cube_k_per_cycle {
        within(&format!("cube_k_per_cycle.{dtype}"), depth, [1, 1024])?;
    }
    chip.timing.validate()
}

/// The chip's bounds, checked, and under the proper names of their parameters.
fn named_bounds(chip: &Chip) -> Result<BTreeMap<String, [f64; 2]>, String> {
    let named = |(key, &[low, high]): (&String, &[f64; 2])| {
        let found = chip.timing.iter().find(|(name, ..)| text::fold(name) == text::fold(key));
        let Some((name, _, range)) = found else {
            let names = chip.timing.iter().map(|(name, ..)| name);
            return Err(format!("`bounds`: {}", Error::unknown("timing parameter", key, names)));
        };
        [low, high].into_iter().try_for_each(|end| within(&format!("bounds.{key}"), end, range))?;
        if !(0.0 < low && low < high) {
            return Err(format!("`bounds.{key}` must be a positive number and then a larger one"));
        }
        Ok((name.to_owned(), [low, high]))
    };
    chip.bounds.iter().map(named).collect()
}

/// Every chip can store its accumulators unconverted, and no unit has types that the model cannot give it.
fn validate_types(chip: &Chip) -> Result<(), String> {
    use DType::*;
    type Types<'a> = &'a [DType];
    let multiplied: Vec<DType> = chip.cube_k_per_cycle.keys().copied().collect();
    let drained: &[DType] = if chip.vectors_per_cube == 0 { &[] } else { &[F32, I32] };
    let lists: [(_, Types, Types, Types); 5] = [
        ("cube_k_per_cycle", &multiplied, &[], &[E8m0, I32, I64]),
        ("bias_types", &chip.bias_types, &[], &[Hf32, F8e4m3, F8e5m2, F4e2m1, E8m0, I8, I4, I64]),
        ("fixpipe_types", &chip.fixpipe_types, drained, &[Hf32, F4e2m1, E8m0, I8, I4, I64]),
        ("vector_reads", &chip.vector_reads, &[F32, I32], &[Hf32, E8m0, I64]),
        ("vector_writes", &chip.vector_writes, &[F32, I32], &[Hf32, F4e2m1, E8m0, I4, I64]),
    ];
    for (key, list, needed, impossible) in lists {
        if let Some(dtype) = needed.iter().find(|dtype| !list.contains(dtype)) {
            return Err(format!("`{key}` must have {dtype}, which is an accumulator type"));
        }
        if let Some(dtype) = impossible.iter().find(|dtype| list.contains(dtype)) {
            return Err(format!("`{key}` cannot have {dtype}"));
        }
    }
    if multiplied.is_empty() { Err("`cube_k_per_cycle` names no type".into()) } else { Ok(()) }
}

/// Checks that the value of a key in a user's file lies in an inclusive range.
pub fn within<T>(key: &str, value: T, [low, high]: [T; 2]) -> Result<(), String>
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
    use crate::Space;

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
    fn keys_mean_the_same_however_they_are_typed() {
        let clean = "extends: 910B2\ncube_k_per_cycle: {bf16: null}\ntiming: {hbm_gb_s: 900}";
        let typed =
            "Extends: 910b2\nCUBE_K_PER_CYCLE: {BFloat16: ~}\nTiming: {<<: {HBM_GB_S: '900'}}";
        let [clean, typed] = [clean, typed]
            .map(|text| Chip { written: String::new(), ..(*parse(text).unwrap().0).clone() });
        assert_eq!(clean, typed);
        assert!(!typed.cube_k_per_cycle.contains_key(&DType::Bf16));
    }

    #[test]
    fn an_impossible_chip_names_its_key() {
        let problem = |yaml| parse(yaml).unwrap_err();
        assert!(problem("extends: 910B2\ncube_cores: 0").contains("`cube_cores` is 0"));
        assert!(problem("extends: 910B2\ntiming: {hbm_gb_s: .nan}").contains("hbm_gb_s"));
        assert!(problem("extends: 910B2\nbytes: {l1: big}").contains("bytes.l1"));
        assert!(problem("extends: 910B2\nmhz: 900\nMHz: 800").contains("`mhz` is repeated"));
        assert!(problem("format: 2\nnew_key: 1").contains("reads SoC format 1, not 2"));
    }
}
