//! `bound` names what takes most of a launch's time.

use catlass_runtime::kernel::{Core, DType, Launch, Layout, Peers, Pipe, Slots, Space};
use catlass_runtime::{Device, Order, Soc, TensorDesc};
use serde_json::Value;

use crate::support::{Case, Project, random, try_kernel};
use crate::timing::{profile, time_us};

fn said(recipe: &str, shape: &str) -> String {
    let command = format!("profile r.yaml --advice none --shape {shape}");
    let text = Project::with(&[("r.yaml", recipe)]).run(&command).stdout;
    text.lines().find(|line| line.trim_start().starts_with("bound")).unwrap().to_owned()
}

fn launch_share(shown: &Value) -> f64 {
    shown["launch_us"].as_f64().unwrap() / shown["time_us"].as_f64().unwrap()
}

#[test]
fn re_laying_images_is_named_where_leaving_it_out_saves_most_of_the_time() {
    let (nchw, shape) = ("{op: conv2d, dtype: f16}", "4x1024x7x7 --filter 512x1x1");
    let blocked_us = time_us("{op: conv2d, dtype: f16, layout: nc1hwc0}", shape);
    let shown = profile(nchw, shape);
    assert!(shown["time_us"].as_f64().unwrap() > 3.0 * blocked_us && launch_share(&shown) < 0.5);
    assert_eq!(shown["bound"], "vector_cores");
    assert!(said(nchw, shape).contains("the vector cores convert the images"));
}

#[test]
fn a_tiny_product_is_bound_by_its_launch_and_a_single_tile_by_its_one_core() {
    let tiny = profile("dtype: f16", "16x16x16");
    assert!(tiny["bound"] == "launch" && launch_share(&tiny) > 0.5);
    let line = said("{dtype: f16, schedule: split_tail}", "16x16x60000");
    assert!(line.contains("mte2") && line.contains("only 1 of 24 cores"), "{line}");
}

#[test]
fn the_launch_is_only_named_when_it_is_long_and_always_when_it_is_most() {
    let mut names = std::collections::BTreeSet::new();
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let recipe = random::recipe(&mut random);
        let Ok(kernel) = try_kernel(&recipe.to_string()) else { continue };
        let case = Case::of(kernel, &recipe.to_string(), random::problem(&mut random, &recipe));
        let mut npu = Device::timing_only(case.device().soc().clone());
        let (call, _) = case.call(&mut npu);
        case.kernel.call(&mut npu, &call).unwrap();
        let Some(report) = npu.synchronize().unwrap().pop() else { continue };
        let (bound, share) = (report.bound(), report.launch_us / report.time_us);
        assert!(if bound == "launch" { share > 0.33 } else { share < 0.5 }, "{bound}: {recipe}");
        names.insert(bound);
    }
    assert!(names.contains("launch") && names.len() > 2, "{names:?}");
}

/// Of a launch in which two cube cores each copy a few bytes many times, and `wait` after each.
fn bound_of_short_copies(wait: fn(&mut Core)) -> &'static str {
    let mut npu = Device::timing_only(Soc::named("Ascend910B2").unwrap());
    let mut launch = Launch::new("short", 2);
    let x = npu.empty(TensorDesc::new(DType::F16, [16, 16])).unwrap();
    let x = launch.input("x", &x, Order::RowMajor).unwrap();
    let slot = Slots::new(Space::L1, Layout::Zn, DType::F16, 16, 16).slot(0, 16, 16);
    launch.on_cube(move |core| {
        for _ in 0..100 {
            core.copy_in(slot, x);
            wait(core);
        }
    });
    npu.launch(launch).unwrap();
    npu.synchronize().unwrap()[0].bound()
}

#[test]
fn waits_are_named_though_they_keep_no_pipe_busy() {
    // A copy takes about 25 cycles, its data 256 more to land, and a signal 1260 to arrive.
    assert_eq!(bound_of_short_copies(|core| core.barrier(Pipe::Mte2)), "latency");
    let meet = |core: &mut Core| {
        core.signal(Pipe::Mte2, Peers::All, 0);
        core.await_signal(Pipe::Mte2, 0);
    };
    assert_eq!(bound_of_short_copies(meet), "signals");
}
