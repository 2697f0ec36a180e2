//! Chips, as described by data files.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use serde_yaml::{Mapping, Value};

use super::space::{FRACTAL, Space};
use crate::{DType, Error, Result, text};

const FORMAT: u32 = 1;

macro_rules! built_in {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../socs/", $name, ".yaml")))),*]
    };
}

const BUILT_IN: &[(&str, &str)] =
    built_in!["Ascend910B1", "Ascend910B2", "Ascend910B3", "Ascend910B4", "Ascend910_9391"];

/// A chip: its cores, buffers, abilities and speeds. Cloning one is cheap.
#[derive(Clone, Debug, PartialEq)]
pub struct Soc(pub(crate) Arc<Chip>);

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Chip {
    format: u32,
    name: String,
    architecture: String,
    cube_cores: usize,
    vectors_per_cube: usize,
    mhz: f64,
    bytes: Bytes,
    cube_k_per_cycle: BTreeMap<DType, usize>,
    event_ids: usize,
    pub queue_depth: usize,
    unit_flag: bool,
    pub timing: Timing,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Bytes {
    l1: usize,
    l0a: usize,
    l0b: usize,
    l0c: usize,
    ub: usize,
    bias_table: usize,
    l2: u64,
    hbm: u64,
}

/// Declares the timing parameters, each with the range that a SoC file must keep it in.
macro_rules! timing {
    ($($name:ident: $range:expr,)*) => {
        /// The timing model's physical parameters. `socs/Ascend910B2.yaml` explains each.
        #[derive(Debug, PartialEq, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct Timing { $(pub $name: f64,)* }

        impl Timing {
            fn validate(&self) -> Result<(), String> {
                $(within(concat!("timing.", stringify!($name)), self.$name, $range)?;)*
                Ok(())
            }
        }
    };
}

const DELAY: [f64; 2] = [0.0, 1e6];
const RATE: [f64; 2] = [0.01, 1e6];

timing! {
    launch_us: DELAY,
    vector_launch_us: DELAY,
    signal_us: DELAY,
    issue_cycles: DELAY,
    hbm_gb_s: RATE,
    l2_gb_s: RATE,
    l2_usable: [0.01, 1.0],
    strided_line_bytes: DELAY,
    same_line_cycles: DELAY,
    memory_latency_cycles: DELAY,
    load_bytes_per_cycle: RATE,
    store_bytes_per_cycle: RATE,
    fixpipe_bytes_per_cycle: RATE,
    line_request_cycles: DELAY,
    line_miss_cycles: DELAY,
    misaligned_load_cycles: DELAY,
    misaligned_store_cycles: DELAY,
    l0a_bytes_per_cycle: RATE,
    l0b_bytes_per_cycle: RATE,
    bias_bytes_per_cycle: RATE,
    mte1_overhead_cycles: DELAY,
    mmad_overhead_cycles: DELAY,
    mmad_latency_cycles: DELAY,
    vector_bytes_per_cycle: RATE,
    vector_slow_lanes: RATE,
    vector_slowdown: [1.0, 100.0],
}

impl Soc {
    /// The names of the built-in chips.
    pub fn names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|&(name, _)| name)
    }

    /// A built-in chip. Letter case and the `Ascend` prefix do not matter.
    pub fn named(name: &str) -> Result<Self> {
        static PARSED: [OnceLock<Soc>; BUILT_IN.len()] = [const { OnceLock::new() }; _];
        let index = built_in_index(name)?;
        let parse = || parse(BUILT_IN[index].1).expect("a test parses every built-in SoC file");
        Ok(PARSED[index].get_or_init(parse).clone())
    }

    /// Reads a SoC file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        text::read(path)
            .map_err(|error| error.to_string())
            .and_then(|yaml| parse(&yaml))
            .map_err(|problem| Error::SocFile { file: path.display().to_string(), problem })
    }

    /// The chip's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The chip's instruction set. A kernel runs on every chip of its architecture.
    pub fn architecture(&self) -> &str {
        &self.0.architecture
    }

    /// The number of cube cores.
    pub fn cube_cores(&self) -> usize {
        self.0.cube_cores
    }

    /// The number of vector cores beside each cube core.
    pub fn vectors_per_cube(&self) -> usize {
        self.0.vectors_per_cube
    }

    /// The cores' clock.
    pub fn mhz(&self) -> f64 {
        self.0.mhz
    }

    /// The bytes in one of a core's buffers; zero if the chip lacks it.
    pub fn capacity(&self, space: Space) -> usize {
        let bytes = &self.0.bytes;
        match space {
            Space::L1 => bytes.l1,
            Space::L0a => bytes.l0a,
            Space::L0b => bytes.l0b,
            Space::L0c => bytes.l0c,
            Space::BiasTable => bytes.bias_table,
            Space::Ub => bytes.ub,
        }
    }

    /// The bytes in the cache that all cores share.
    pub fn l2_bytes(&self) -> u64 {
        self.0.bytes.l2
    }

    /// The bytes of global memory.
    pub fn hbm_bytes(&self) -> u64 {
        self.0.bytes.hbm
    }

    /// The rate that global memory sustains.
    pub fn hbm_gb_s(&self) -> f64 {
        self.0.timing.hbm_gb_s
    }

    /// The number of flags from each pipe to each other pipe.
    pub fn event_ids(&self) -> usize {
        self.0.event_ids
    }

    /// Whether the cube can hand L0C to the fixpipe block by block, without flags.
    pub fn has_unit_flag(&self) -> bool {
        self.0.unit_flag
    }

    /// The peak rate of all cube cores on `dtype`, or `None` if they cannot multiply it.
    pub fn peak_tflops(&self, dtype: DType) -> Option<f64> {
        let per_cycle = 2 * FRACTAL * FRACTAL * self.cube_k_per_cycle(dtype)? * self.cube_cores();
        Some(per_cycle as f64 * self.mhz() / 1e6)
    }

    pub(crate) fn cube_k_per_cycle(&self, dtype: DType) -> Option<usize> {
        self.0.cube_k_per_cycle.get(&dtype).copied()
    }
}

fn built_in_index(name: &str) -> Result<usize> {
    let short = |name: &str| text::fold(name).trim_start_matches("ascend").to_owned();
    Soc::names()
        .position(|known| short(known) == short(name))
        .ok_or_else(|| Error::unknown("SoC", name, Soc::names()))
}

fn parse(yaml: &str) -> Result<Soc, String> {
    let keys = Value::Mapping(keys_with_base(yaml)?);
    let chip: Chip = serde_path_to_error::deserialize(keys).map_err(|error| error.to_string())?;
    let soc = Soc(Arc::new(chip));
    validate(&soc)?;
    Ok(soc)
}

/// A file's keys, laid over those of the built-in chip that it `extends`.
fn keys_with_base(yaml: &str) -> Result<Mapping, String> {
    let mut keys: Mapping = serde_yaml::from_str(yaml).map_err(|error| error.to_string())?;
    let Some(base) = keys.remove("extends") else { return Ok(keys) };
    let base = base.as_str().ok_or("`extends` takes the name of a built-in chip")?;
    let index = built_in_index(base).map_err(|error| error.to_string())?;
    let mut merged = keys_with_base(BUILT_IN[index].1)?;
    for (key, value) in keys {
        match (merged.get_mut(&key), value) {
            (Some(Value::Mapping(section)), Value::Mapping(changes)) => section.extend(changes),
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
    within("vectors_per_cube", chip.vectors_per_cube, [1, 2])?;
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
    chip.timing.validate()
}

fn within<T>(key: &str, value: T, [low, high]: [T; 2]) -> Result<(), String>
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

    #[test]
    fn built_in_chips_have_their_published_peaks() {
        let published = [363.7, 353.9, 294.9, 245.8, 363.7];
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
