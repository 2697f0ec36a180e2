//! Single costs of the timing model, against measurements of small kernels that took no part in its fit.

use catlass_runtime::kernel::{DType, Launch, Layout, Pipe, Slots, Space};
use catlass_runtime::{Device, Order, Report, Soc, TensorDesc};
use serde_json::json;

use crate::support::Project;
use crate::timing::profile;

fn npu() -> Device {
    Device::timing_only(Soc::named("Ascend910B3").unwrap())
}

fn cycles(report: &Report) -> f64 {
    (report.time_us - report.launch_us) * 1800.0
}

#[track_caller]
fn assert_near(simulated: f64, measured: f64, tolerance: f64) {
    assert!((simulated / measured - 1.0).abs() < tolerance, "{simulated} against {measured}");
}

/// Of each of many additions, with `x`, `y` and the sum at these offsets of UB.
fn cycles_to_add(dtype: DType, elements: usize, offsets: [usize; 3]) -> f64 {
    const TIMES: usize = 1000;
    let [x, y, sum] = offsets.map(|at| {
        Slots::new(Space::Ub, Layout::Rows, dtype, 1, elements).at(at).slot(0, 1, elements)
    });
    let (mut npu, mut launch) = (npu(), Launch::new("adds", 1));
    launch.on_vector(move |core| (0..TIMES).for_each(|_| core.add(sum, x, y)));
    npu.launch(launch).unwrap();
    cycles(&npu.synchronize().unwrap()[0]) / TIMES as f64
}

/// The scenarios of asc-devkit's sample `bank_conflict_ub`, in ticks of 50 MHz for 1,000 additions at 1,850 MHz.
#[test]
fn bank_conflicts_follow_the_operands_addresses() {
    for (offsets, ticks) in [
        ([0, 0x10100, 0x20000], 2390.0),
        ([0, 0x4000, 0x10000], 4167.0),
        ([0, 0x10000, 0x14100], 4167.0),
        ([0, 0x10100, 0x4000], 2389.0),
        ([0, 0x10100, 0x4020], 3751.0),
        ([0, 0x10100, 0x10100], 2390.0),
    ] {
        assert_near(cycles_to_add(DType::F32, 4096, offsets), ticks * 37.0 / 1000.0, 0.11);
    }
}

/// vTriton measures 144.5 µs for 10,000 of them.
#[test]
fn a_short_vector_instruction_pays_its_start_up() {
    assert_near(cycles_to_add(DType::F16, 256, [0, 0x10100, 0x20000]), 14.45 * 1.8, 0.1);
}

/// The time of one warm `Nd2Nz` of f16 among several that each wait for the last.
fn us_to_copy([rows, cols]: [usize; 2], pitch: usize) -> f64 {
    const TIMES: usize = 25;
    let mut npu = npu();
    let x = npu
        .empty(TensorDesc::matrix(DType::F16, [rows, cols], Order::RowMajor, Some(pitch)).unwrap())
        .unwrap();
    let mut launch = Launch::new("copies", 1);
    let x = launch.input("x", &x, Order::RowMajor).unwrap();
    let slot = Slots::new(Space::L1, Layout::Zn, DType::F16, rows, cols).slot(0, rows, cols);
    launch.on_cube(move |core| {
        for _ in 0..TIMES {
            core.copy_in(slot, x);
            core.barrier(Pipe::Mte2);
        }
    });
    (0..2).for_each(|_| npu.launch(launch.clone()).unwrap());
    cycles(&npu.synchronize().unwrap()[1]) / 1800.0 / TIMES as f64
}

/// The probes of JINX0004/op_opt, on twenty cores.
#[test]
fn a_row_costs_by_its_length_and_its_pitch() {
    for (size, pitch, measured_us) in [
        ([4096, 16], 16, 48.7),
        ([2048, 32], 32, 0.794),
        ([512, 128], 128, 0.78),
        ([512, 128], 2048, 1.114),
        ([256, 256], 2048, 0.779),
        ([128, 512], 4096, 0.823),
    ] {
        assert_near(us_to_copy(size, pitch), measured_us, 0.2);
    }
}

/// vTriton's smallest mixed kernel takes 3.8 µs, and 8.3 µs the first time.
#[test]
fn a_mixed_kernel_starts_sooner_after_its_first_launch() {
    let launch_us = |recipe, cache| {
        profile(recipe, &format!("16x16x16 --cache {cache}"))["launch_us"].as_f64().unwrap()
    };
    let mixed = "{dtype: f16, epilogue: [gelu]}";
    assert!(launch_us(mixed, "cold") > launch_us(mixed, "warm") + 2.0);
    assert_eq!(launch_us("dtype: f16", "cold"), launch_us("dtype: f16", "warm"));
}

/// The vendor's plain kernel takes 405 µs there, and its split of k 34.
#[test]
fn the_tuner_shuns_one_core_for_each_tile_with_rows_of_16_columns() {
    let project = Project::with(&[]);
    let shown = project.json("tune --shape 256x16x32768 --cache warm --soc 910B3", 0);
    let winner = &shown["shapes"][0];
    assert_ne!(winner["ranking"][0]["keys"]["schedule"], "round_robin");
    assert!(
        winner["default_time_us"].as_f64().unwrap() > 300.0
            && winner["time_us"].as_f64().unwrap() < 70.0,
        "{winner}"
    );
}

#[test]
fn a_profile_names_the_unmeasured_costs_that_it_leans_on() {
    for (recipe, shape, costs) in [
        ("dtype: f16", "2048x2048x2048", json!([])),
        ("{dtype: f16, layout: {b: col_major}}", "2048x2047x64", json!(["misaligned_stores"])),
        ("{dtype: f16, tile: {l1: [128, 32, 256]}}", "128x1024x4096", json!(["short_reads"])),
    ] {
        assert_eq!(profile(recipe, shape)["unmeasured"], costs, "{recipe}");
    }
    let project = Project::with(&[("r.yaml", "{dtype: f16, soc: Ascend950PR, epilogue: [gelu]}")]);
    for command in ["profile", "tune"] {
        let shown = project.run(&format!("{command} r.yaml --shape 64x64x64")).stdout;
        assert!(
            shown.contains("no measurement covers: a launch of both cube and vector cores"),
            "{shown}"
        );
    }
}

#[test]
fn among_ties_the_tuner_takes_the_kernel_that_is_covered() {
    let tune = |unmeasured: &str| {
        let chip = format!("{{name: Mine, extends: Ascend910B2, unmeasured: [{unmeasured}]}}");
        let project = Project::with(&[("chip.yaml", &chip)]);
        project.json("tune --shape 16x768x4096 --soc chip.yaml", 0)["shapes"][0].take()
    };
    let [fastest, covered] = ["", "short_reads"].map(tune);
    assert_eq!(covered["ranking"][1]["unmeasured"], json!(["short_reads"]));
    assert_eq!(covered["unmeasured"], json!([]));
    let [fastest, covered] = [fastest, covered].map(|shape| shape["time_us"].as_f64().unwrap());
    assert!(fastest < covered && covered < 1.06 * fastest, "{covered} against {fastest}");
}
