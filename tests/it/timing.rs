//! Simulated time obeys physics, and answers to the keys that should change it.

use catlass_runtime::kernel::{DType, Launch, Layout, Slots, Space};
use catlass_runtime::{Device, Order, Soc, TensorDesc};
use serde_json::Value;

use crate::support::{Case, Project, random, try_kernel};

pub fn profile(recipe: &str, options: &str) -> Value {
    Project::with(&[("r.yaml", recipe)])
        .json(&format!("profile r.yaml --advice none --shape {options}"), 0)
}

pub fn time_us(recipe: &str, options: &str) -> f64 {
    profile(recipe, options)["time_us"].as_f64().unwrap()
}

#[test]
fn no_kernel_beats_the_cube_or_hbm() {
    // 24 cores at 1800 MHz, each finishing 16³ multiply-adds a cycle; 1750 GB/s nominal.
    assert!(time_us("dtype: f16", "4096x4096x4096") > 4096_f64.powi(3) / (24.0 * 1800.0 * 4096.0));
    let decode = profile("dtype: f16", "1x12288x8192");
    assert!(decode["time_us"].as_f64().unwrap() > 2.0 * 12288.0 * 8192.0 / 1750e3);
    assert_eq!(decode["bound"], "hbm");
}

#[test]
fn random_kernels_keep_within_the_peaks_and_take_the_same_time_without_values() {
    let mut timed = 0;
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let recipe = random::recipe(&mut random);
        let Ok(kernel) = try_kernel(&recipe.to_string()) else { continue };
        let case = Case::of(kernel, &recipe.to_string(), random::problem(&mut random, &recipe));
        let soc = case.device().soc().clone();
        let mut recording = Device::timing_only(soc.clone());
        recording.record_timelines(100);
        let reports =
            [case.device(), Device::timing_only(soc.clone()), recording].map(|mut npu| {
                let (call, _) = case.call(&mut npu);
                case.kernel.call(&mut npu, &call).unwrap();
                npu.synchronize().unwrap().pop()
            });
        let [Some(report), Some(bare), Some(recorded)] = reports else { continue };
        assert_eq!([bare.time_us, recorded.time_us], [report.time_us; 2], "{recipe}");

        let (traffic, work_us) = (report.traffic, report.time_us - report.launch_us);
        let fastest =
            DType::ALL.iter().filter_map(|&dtype| soc.peak_tflops(dtype)).fold(0.0, f64::max);
        let ones = |name: &str| vec![1.0; case.inputs[name].len()];
        let products: f64 =
            case.problem.sums(&ones("a"), &ones("b")).iter().flatten().map(|sum| sum.1).sum();
        let blocks = report.blocks as f64 / soc.cube_cores() as f64;
        for (amount, per_us) in [
            (2.0 * products, fastest * blocks * 1e6),
            ((traffic.from_hbm + traffic.to_hbm) as f64, soc.hbm_gb_s() * 1e3),
            ((traffic.read + traffic.written) as f64, soc.l2_gb_s() * 1e3),
        ] {
            assert!(amount <= per_us * work_us, "{recipe}: {amount} in {work_us} µs");
        }
        timed += 1;
    }
    assert!(timed > 80, "only {timed} kernels ran");
}

#[test]
fn large_launches_are_never_below_their_floor_and_do_not_depend_on_threads() {
    for (recipe, shape) in [
        ("{dtype: f16, preset: skinny, layout: {b: zn}}", [1, 12288, 8192]),
        ("{dtype: f16, soc: Ascend950PR, preset: skinny, layout: {b: zn}}", [16, 8192, 8192]),
        ("{dtype: f16, soc: Ascend950PR}", [2048, 2048, 4096]),
        ("{dtype: f16, soc: Ascend910A}", [2048, 2048, 2048]),
    ] {
        let [m, n, k] = shape;
        let shown = profile(recipe, &format!("{m}x{n}x{k}"));
        assert!(shown["time_us"].as_f64() > shown["floor_us"].as_f64(), "{recipe}");
        for threads in [1, 3] {
            let mut npu = Device::timing_only(Soc::named(shown["soc"].as_str().unwrap()).unwrap());
            npu.set_threads(threads).unwrap();
            let order = if recipe.contains("zn") { Order::Zn } else { Order::RowMajor };
            let a = npu.empty(TensorDesc::new(DType::F16, [m, k])).unwrap();
            let b =
                npu.empty(TensorDesc::matrix(DType::F16, [k, n], order, None).unwrap()).unwrap();
            let call = catlass_runtime::boost_comm::Call::new(&[&a, &b]);
            try_kernel(recipe).unwrap().call(&mut npu, &call).unwrap();
            let time_us = npu.synchronize().unwrap()[0].time_us;
            assert!((time_us / shown["time_us"].as_f64().unwrap() - 1.0).abs() < 1e-12, "{recipe}");
        }
    }
}

#[test]
fn a_tensor_that_bypasses_l2_comes_from_hbm_every_time() {
    let from_hbm = |bypasses: bool| {
        let mut npu = Device::timing_only(Soc::named("Ascend910B2").unwrap());
        let mut launch = Launch::new("thrice", 1);
        let x = npu.empty(TensorDesc::new(DType::F16, [16, 256])).unwrap();
        let x = launch.input("x", &x, Order::RowMajor).unwrap();
        if bypasses {
            launch.bypass_l2(x);
        }
        let slot = Slots::new(Space::L1, Layout::Zn, DType::F16, 16, 256).slot(0, 16, 256);
        launch.on_cube(move |core| (0..3).for_each(|_| core.copy_in(slot, x)));
        npu.launch(launch).unwrap();
        npu.synchronize().unwrap()[0].traffic.from_hbm
    };
    assert_eq!([false, true].map(from_hbm), [8192, 3 * 8192]);
}

#[test]
fn double_buffering_and_more_cores_save_time() {
    let shape = "2048x3072x2048";
    let double = time_us("dtype: f16", shape);
    assert!(time_us("{dtype: f16, buffering: single}", shape) > 1.5 * double);
    assert!(time_us("dtype: f16", &format!("{shape} --cores 6")) > 3.0 * double);
}

#[test]
fn a_warm_cache_only_helps_what_fits_in_it() {
    let hits =
        |shape| profile("dtype: f16", &format!("{shape} --cache warm"))["l2_hit"].as_f64().unwrap();
    assert_eq!(hits("16x6144x4096"), 1.0);
    assert!(hits("16x24576x8192") < 0.2);
}

#[test]
fn run_and_profile_agree() {
    let recipe = "{dtype: f16, epilogue: [bias, gelu]}";
    let run = Project::with(&[("r.yaml", recipe)]).json("run r.yaml --shape 300x700x500", 0);
    assert_eq!(run["time_us"], profile(recipe, "300x700x500")["time_us"]);
}

#[test]
fn each_technique_earns_its_place() {
    for (keys, options, gain) in [
        ("schedule: split_k", "128x256x16384", 3.0),
        ("schedule: stream_k", "640x1280x8192", 1.3),
        ("schedule: split_tail", "640x1280x8192", 1.15),
        ("schedule: greedy", "1160x1040x4096", 1.2),
        ("prologue: [pad]", "4096x4097x4097", 1.1),
    ] {
        let [plain, with] =
            ["", keys].map(|keys| time_us(&format!("{{dtype: f16, {keys}}}"), options));
        assert!(plain > gain * with, "{keys}: from {plain} to {with} µs");
    }
}

#[test]
fn a_fused_bias_and_gelu_add_under_five_percent() {
    let shape = "4096x4096x4096";
    assert!(
        time_us("{dtype: f16, epilogue: [bias, gelu]}", shape)
            < 1.05 * time_us("dtype: f16", shape)
    );
}
