//! Every flag of a generated kernel is needed, and the hazard reader notices its absence.

use catlass_runtime::{Error, HazardKind};

use crate::support::Case;

/// Drops each flag in turn on one core, and gives those whose absence is no hazard.
pub fn redundant_flags(case: &Case) -> Vec<String> {
    let mut npu = case.device();
    npu.set_cores(1).unwrap();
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
        let race = report.hazards.iter().find(|hazard| hazard.kind == HazardKind::Race);
        let race = race.unwrap_or_else(|| panic!("without {flag}: {:#?}", report.hazards));
        assert!(race.buffer.is_some() && race.bytes.is_some(), "{race}");
        let [first, second] = &race.parties[..] else { panic!("{race}") };
        assert_ne!(first.pipe, second.pipe, "{race}");
        assert!(first.source.contains("kernel.rs:") && second.source.contains("kernel.rs:"));
    }
    redundant
}

#[test]
fn dropping_any_flag_of_a_shipped_kernel_is_a_race() {
    for (kernel, recipe) in crate::compiled::shipped() {
        // Five tiles of five slices take every ring round twice.
        let redundant = redundant_flags(&Case::of(kernel, &recipe, [520, 40, 1100]));
        assert_eq!(redundant, [""; 0], "{recipe}");
    }
}
