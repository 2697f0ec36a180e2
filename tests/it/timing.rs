//! Simulated time obeys physics, and answers to the keys that should change it.

use serde_json::Value;

use crate::support::Project;

pub fn profile(recipe: &str, options: &str) -> Value {
    Project::with(&[("r.yaml", recipe)]).json(&format!("profile r.yaml --shape {options}"), 0)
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
        ("schedule: greedy", "1040x1600x4096", 1.05),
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
