//! The hazard reader notices each missing flag, unless other flags imply it.

use catlass_runtime::boost_comm::Kernel;
use catlass_runtime::{Error, HazardKind};

use crate::compiled::problem_for;
use crate::support::Case;

/// Drops each flag in turn and gives those whose absence is no hazard.
pub fn redundant_flags(case: &Case, cores: usize) -> Vec<String> {
    let mut npu = case.device();
    npu.set_cores(cores).unwrap();
    case.verify_on(&mut npu);
    let (call, _) = case.call(&mut npu);
    let (launch, _) = case.kernel.plan(&mut npu, &call).unwrap();
    let flags = launch.flags(npu.soc()).unwrap();
    assert!(!flags.is_empty());

    let mut redundant = Vec::new();
    for flag in flags {
        npu.launch(launch.without_flag(flag)).unwrap();
        let report = match npu.synchronize() {
            Ok(_) => {
                redundant.push(flag.to_string());
                continue;
            }
            Err(Error::Hazards(report)) => report,
            Err(error) => panic!("without {flag}: {error}"),
        };
        let mut races = report.hazards.iter().filter(|hazard| hazard.kind == HazardKind::Race);
        let race = races.find(|race| race.parties[0].pipe != race.parties[1].pipe);
        let race = race.unwrap_or_else(|| panic!("without {flag}: {:#?}", report.hazards));
        assert!(race.buffer.is_some() && race.bytes.is_some(), "{race}");
        let [first, second] = &race.parties[..] else { panic!("{race}") };
        assert!(first.source.contains("kernel.rs:") && second.source.contains("kernel.rs:"));
    }
    redundant
}

/// A and B are filled in that order, and freed together. So B's "filled" implies A's, and A's "free"
/// implies B's. Ids 0 and 1 are A's, and 2 and 3 B's.
pub const IMPLIED: [&str; 8] = [
    "MTE1→MTE2 #2",
    "MTE1→MTE2 #3",
    "MTE1→M #0",
    "MTE1→M #1",
    "MTE2→MTE1 #0",
    "MTE2→MTE1 #1",
    "M→MTE1 #2",
    "M→MTE1 #3",
];

/// Rings of UB that are filled together imply each other's flags likewise. Where a core's share of a
/// tile is one piece, the signals between tiles also stand in for the epilogue's "free" flags.
fn implied_on_vector_cores(kernel: &str) -> &'static [&'static str] {
    match kernel {
        "linear_w8a8" => &["MTE2→V #0", "MTE2→V #1", "V→MTE2 #2", "V→MTE2 #3"],
        // It only splits when cores are spare, so a vector core never gets a second piece.
        "gemm_f16_split_k" => {
            &["MTE2→V #0", "MTE3→V #0", "MTE3→V #1", "V→MTE2 #0", "V→MTE2 #1", "V→MTE2 #3"]
        }
        "linear_w8a16" | "linear_w8a16_bf16" | "linear_w8a16_bf16_bias" => &[
            "MTE2→V #0",
            "MTE2→V #1",
            "MTE3→V #0",
            "MTE3→V #1",
            "V→MTE2 #0",
            "V→MTE2 #1",
            "V→MTE2 #2",
            "V→MTE2 #3",
        ],
        _ => &[],
    }
}

#[test]
fn dropping_a_flag_of_a_shipped_kernel_is_a_race_unless_others_imply_it() {
    for (kernel, recipe) in crate::compiled::shipped() {
        let name = kernel.name().to_owned();
        // Five tiles of five slices take every ring round twice. Only a spare core splits k.
        let (sizes, cores) = match &*name {
            "gemm_f16_split_k" => ([128, 256, 4200], 4),
            _ if recipe.contains("skinny") => ([260, 40, 4200], 1),
            _ => ([1030, 40, 2100], 1),
        };
        let recipe = recipe.replace("[Ascend910B2, Ascend950PR]", "Ascend910B2");
        let case = Case::of(kernel, &recipe, problem_for(&recipe, sizes));
        let mut redundant = redundant_flags(&case, cores);
        // The bias, with id 4, travels between A's and B's flags.
        redundant.retain(|flag| !["MTE1→MTE2 #4", "MTE2→MTE1 #4", "M→MTE1 #4"].contains(&&**flag));
        let mut implied = [&IMPLIED[..], implied_on_vector_cores(&name)].concat();
        if recipe.contains("op: conv2d") {
            // A convolution keeps B first in L1, so there B has ids 0 and 1.
            implied.retain(|flag| !flag.contains("MTE2"));
            implied.extend(["MTE1→MTE2 #0", "MTE1→MTE2 #1", "MTE2→MTE1 #2", "MTE2→MTE1 #3"]);
        }
        implied.sort();
        redundant.sort();
        assert_eq!(redundant, implied, "{name}");
    }
}

#[test]
fn dropping_either_signal_of_the_workspace_is_a_race_between_cores() {
    let case = Case::new("{dtype: f16, epilogue: [gelu]}", [520, 40, 30]);
    for id in [0, 1] {
        let mut npu = case.device();
        npu.set_cores(1).unwrap();
        let (call, _) = case.call(&mut npu);
        let (launch, _) = case.kernel.plan(&mut npu, &call).unwrap();
        npu.launch(launch.without_signal(id)).unwrap();
        let error = npu.synchronize().unwrap_err().to_string();
        assert!(error.contains("race in the workspace"), "{error}");
    }
}
