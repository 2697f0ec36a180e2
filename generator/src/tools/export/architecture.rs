//! The chips that can be exported to.

use catlass_runtime::Soc;
use serde::Serialize;

/// A generation of chips that projects are built for. CATLASS has its buffers as constants, whatever
/// a SoC file says.
#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Architecture {
    pub name: &'static str,
    /// Its value of `__NPU_ARCH__` and of `CATLASS_ARCH`.
    pub number: u32,
    pub is_a2: bool,
    /// The suffix that tells this architecture's files from another's.
    pub suffix: &'static str,
    pub usual_soc: &'static str,
    pub l0c: usize,
    pub ub: usize,
    pub bias_table: usize,
}

pub(crate) const A2: Architecture = Architecture {
    name: "AtlasA2",
    number: 2201,
    is_a2: true,
    suffix: "a2",
    usual_soc: "Ascend910B2",
    l0c: 128 << 10,
    ub: 192 << 10,
    bias_table: 1 << 10,
};

pub(crate) const ARCHITECTURES: [&Architecture; 2] = [
    &A2,
    &Architecture {
        name: "Ascend950",
        number: 3510,
        is_a2: false,
        suffix: "950",
        usual_soc: "Ascend950PR",
        l0c: 256 << 10,
        ub: 248 << 10,
        bias_table: 4 << 10,
    },
];

impl Architecture {
    pub fn usual_chip(&self) -> Soc {
        Soc::named(self.usual_soc).expect("it is built in")
    }

    pub fn of(soc: &Soc) -> Option<&'static Self> {
        let known = ARCHITECTURES.into_iter().find(|known| known.name == soc.architecture());
        known.filter(|_| soc.vectors_per_cube() == 2)
    }
}
