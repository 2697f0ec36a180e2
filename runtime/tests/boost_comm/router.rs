//! The router's rules.

use std::sync::atomic::{AtomicBool, Ordering};

use catlass_runtime::boost_comm::*;
use catlass_runtime::{Device, Error, Result};
use proptest::prelude::*;
use proptest::sample::select;

use crate::described::*;

fn route(kernels: &[Described], backend: Option<&str>, version: Option<&str>) -> Result<Route> {
    let selection = Selection::new().backend(backend.unwrap_or("auto"));
    let selection = version.into_iter().fold(selection, Selection::version);
    registry(kernels).route("MatMul", &request(8), &selection)
}

#[test]
fn the_rank_is_range_then_priority_then_time_then_name_in_any_order_of_registration() {
    let best_first = [
        Described {
            name: "specialist",
            priority: 100,
            preference: Preference::Inside,
            estimate_us: 99.0,
            ..PLAIN
        },
        Described { name: "quick", priority: 100, estimate_us: 1.0, ..PLAIN },
        Described { name: "slow", priority: 100, ..PLAIN },
        Described { name: "z", library: "first", ..PLAIN },
        PLAIN,
        Described { name: "pushy", priority: 10, preference: Preference::Inside, ..PLAIN },
        Described { name: "outside", priority: 999, preference: Preference::Outside, ..PLAIN },
        Described { name: "unable", priority: 999, refuses: true, ..PLAIN },
    ];
    for turn in 0..best_first.len() {
        let mut shuffled = best_first;
        shuffled.rotate_left(turn);
        shuffled[turn..].reverse();
        let route = route(&shuffled, None, None).unwrap();
        assert!(
            route
                .candidates
                .iter()
                .map(|found| &found.kernel.name)
                .eq(best_first.map(|kernel| kernel.name)),
            "{route}"
        );
    }
}

#[test]
fn the_newest_version_that_meets_the_requirement_and_accepts_runs() {
    let versions = [("1.9.0", false), ("1.10.0", false), ("2.0.0", true), ("3.0.0-rc.1", false)];
    let kernels = versions.map(|(version, refuses)| Described { version, refuses, ..PLAIN });
    for (requirement, wanted) in
        [(None, "1.10.0"), (Some("<1.10"), "1.9.0"), (Some("3.0.0-rc.1"), "3.0.0-rc.1")]
    {
        let route = route(&kernels, Some("ours"), requirement).unwrap();
        assert_eq!(route.chosen().unwrap().version, wanted);
    }
    assert!(route(&kernels, None, Some("^1")).unwrap_err().to_string().contains("needs a backend"));
}

#[test]
fn a_forced_backend_never_falls_back_but_names_those_that_would_work() {
    let kernels = [PLAIN, Described { library: "theirs", refuses: true, ..PLAIN }];
    let forced = route(&kernels, Some("theirs"), None).unwrap();
    assert!(forced.chosen().is_none());
    assert_eq!(forced.other_backends, ["ours"]);
    assert!(matches!(
        route(&kernels, Some("nobody"), None),
        Err(Error::Unknown { what: "backend", .. })
    ));
}

#[test]
fn a_library_registers_wholly_or_not_at_all() {
    let registry = registry(&[PLAIN]);
    let other = Described {
        signature: Signature::new("Other", OpType::Custom, &["x"], |x, _| Ok(x[0].clone())),
        ..PLAIN
    };
    let unary = Described {
        signature: Signature::new("MatMul", OpType::Custom, &["x"], |x, _| Ok(x[0].clone())),
        name: "unary",
        ..PLAIN
    };
    for conflicting in [PLAIN, unary] {
        assert!(matches!(
            registry.register_op_library(library(other).with(conflicting)),
            Err(Error::Registration(_))
        ));
        assert!(matches!(
            registry.get_operation("Other"),
            Err(Error::Unknown { what: "operator", .. })
        ));
    }
}

#[test]
fn a_malformed_request_is_its_own_error_and_an_empty_one_needs_no_launch() {
    let (registry, mut npu) = (registry(&[PLAIN]), Device::new("910B2").unwrap());
    let matmul = registry.get_operation("MatMul").unwrap();
    let wide = npu.upload(&[0.0_f32; 6], [2, 3]).unwrap();
    let square = wide.narrow(1, 0..2).unwrap();
    for (result, why) in [
        (matmul.call(&mut npu, &[&wide, &wide]), "B needs 3 rows"),
        (matmul.call(&mut npu, &[&wide]), "is given 1 input"),
        (matmul.clone().output(&square).call(&mut npu, &[&square, &square]), "overlaps an input"),
    ] {
        assert!(
            matches!(result.as_ref().map_err(Error::root), Err(Error::Invalid(it)) if it.contains(why)),
            "{result:?}"
        );
    }

    let none = matmul.call(&mut npu, &[&square.narrow(0, 0..0).unwrap(), &wide]).unwrap();
    assert_eq!(none.shape(), [0, 3]);
    assert!(npu.synchronize().unwrap().is_empty());
}

/// Each kernel of each version at most once, in any order.
fn kernels() -> impl Strategy<Value = Vec<Described>> {
    let identity = (
        select(&["a", "b"][..]),
        select(&["x", "y", "z"][..]),
        select(&["0.9.0", "1.9.0", "1.10.0", "2.0.0-rc.1"][..]),
    );
    let preference =
        select(&[Preference::Inside, Preference::Indifferent, Preference::Outside][..]);
    let traits = (1..3, preference, select(&[1.0, 2.0, f64::NAN][..]), 0..4_usize);
    let describe = |((library, name, version), (priority, preference, estimate_us, most_m))| {
        Described { library, name, version, priority, preference, estimate_us, most_m, ..PLAIN }
    };
    prop::collection::btree_map(identity, traits, 1..12)
        .prop_map(move |all| Vec::from_iter(all.into_iter().map(describe)))
        .prop_shuffle()
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn neither_order_nor_cache_nor_a_rejected_kernel_changes_the_winner(mut kernels in kernels(), backend in select(&["auto", "a"][..])) {
        let selection = Selection::new().backend(backend);
        let chosen = |registry: &Registry, m| registry.choose("MatMul", &request(m), &selection).ok().map(|it| it.to_string());
        let first = registry(&kernels);
        kernels.reverse();
        kernels.push(Described { name: "unable", priority: 9, refuses: true, ..PLAIN });
        let second = registry(&kernels);
        for m in [1, 2, 3, 2, 1] {
            let explained = first.route("MatMul", &request(m), &selection).ok();
            let explained = explained.and_then(|route| Some(route.chosen()?.to_string()));
            prop_assert_eq!([&chosen(&first, m), &chosen(&second, m)], [&explained; 2]);
        }
    }
}

#[test]
fn a_lower_library_cannot_change_what_an_operator_infers() {
    let sign = |infer| Signature::new("Same", OpType::Custom, &["x"], infer);
    let right = Described { signature: sign(|x, _| Ok(x[0].clone())), ..PLAIN };
    let wrong =
        Described { signature: sign(|x, _| Ok(x[0].t())), library: "a", priority: 1, ..PLAIN };
    let (same, mut npu) =
        (registry(&[right, wrong]).get_operation("Same").unwrap(), Device::new("910B2").unwrap());
    let x = npu.upload(&[0.0_f32; 2], [1, 2]).unwrap();
    assert_eq!(same.call(&mut npu, &[&x]).unwrap().shape(), [1, 2]);
    assert!(
        same.backend("a")
            .call(&mut npu, &[&x])
            .unwrap_err()
            .to_string()
            .contains("its own signature refuses")
    );
}

#[test]
fn a_handle_sees_later_libraries_and_a_plan_keeps_its_kernel() {
    let (registry, mut npu) = (registry(&[PLAIN]), Device::new("910B2").unwrap());
    let (matmul, x) =
        (registry.get_operation("MatMul").unwrap(), npu.upload(&[0.0_f32], [1, 1]).unwrap());
    let old = matmul.plan(&npu, &[&x, &x]).unwrap();
    let later = Described { name: "later", priority: 60, ..PLAIN };
    registry.clone().register_op_library_variants("theirs", "0.1.0", [later]).unwrap();
    matmul.call(&mut npu, &[&x, &x]).unwrap();

    let new = matmul.plan(&npu, &[&x, &x]).unwrap();
    registry.unregister("theirs", Some("0.1.0")).unwrap();
    [old, new].iter().for_each(|plan| drop(plan.run(&mut npu, &[&x, &x]).unwrap()));
    matmul.call(&mut npu, &[&x, &x]).unwrap();
    let ran = npu.synchronize().unwrap();
    assert!(ran.iter().map(|report| &report.kernel).eq(["later", "plain", "later", "plain"]));
    assert!(matches!(registry.unregister("theirs", None), Err(Error::Unknown { .. })));
}

#[test]
fn eight_threads_route_while_a_ninth_registers() {
    const LAST: i32 = 300;
    let (registry, is_done) =
        (registry(&[Described { priority: 0, ..PLAIN }]), AtomicBool::new(false));
    let best =
        |m| registry.choose("MatMul", &request(m), &Selection::new()).unwrap().kernel().priority;
    std::thread::scope(|threads| {
        for m in 1..=8 {
            let (best, is_done) = (&best, &is_done);
            threads.spawn(move || {
                let mut seen = 0;
                while !is_done.load(Ordering::Acquire) {
                    assert!(std::mem::replace(&mut seen, best(m)) <= seen, "a stale route");
                    std::thread::yield_now();
                }
                assert_eq!(best(m), LAST);
            });
        }
        let register = |priority| {
            let kernel = Described { priority, ..PLAIN };
            registry
                .register_op_library_variants(&format!("library {priority}"), "1.0.0", [kernel])
                .is_ok()
                && best(1) == priority
        };
        let each_served_at_once = (1..=LAST).all(register);
        is_done.store(true, Ordering::Release);
        assert!(each_served_at_once);
    });
}
