//! Batches, groups and convolutions, at the sizes that people use and with the mistakes that they make.

use std::fs;

use catlass_runtime::boost_comm::Call;
use catlass_runtime::{Device, f16};

use crate::compiled::problem_for;
use crate::support::{Case, Conv, Project, try_kernel};

#[test]
fn resnet_18_is_right_layer_by_layer() {
    // Channels, the image's side, filters, their side, and the stride.
    let layers = [
        [3, 224, 64, 7, 2],
        [64, 56, 64, 3, 1],
        [64, 56, 128, 3, 2],
        [64, 56, 128, 1, 2],
        [128, 28, 128, 3, 1],
        [128, 28, 256, 3, 2],
        [128, 28, 256, 1, 2],
        [256, 14, 256, 3, 1],
        [256, 14, 512, 3, 2],
        [256, 14, 512, 1, 2],
        [512, 7, 512, 3, 1],
    ];
    let layouts = ["nchw", "nhwc", "nc1hwc0"].into_iter().cycle();
    for ([channels, side, filters, taps, stride], layout) in layers.into_iter().zip(layouts) {
        let recipe =
            format!("{{op: conv2d, dtype: f16, layout: {layout}, epilogue: [bias, relu]}}");
        Case::new(&recipe, Conv::square(channels, side, filters, taps, stride)).verify();
    }
}

#[test]
fn the_examples_of_catlass_are_right() {
    let examples = catlass_gen::load("examples/catlass").unwrap();
    let manual = fs::read_to_string("docs/catlass.md").unwrap();
    assert_eq!(examples.iter().count(), fs::read_dir("examples/catlass").unwrap().count());
    for kernel in examples.iter() {
        let name = catlass_runtime::boost_comm::Kernel::name(kernel);
        let recipe = fs::read_to_string(format!("examples/catlass/{name}.yaml")).unwrap();
        assert!(manual.contains(&format!("(../examples/catlass/{name}.yaml)")), "{name}");
        // `Case` knows neither attention nor block scales, so `run` verifies those.
        if recipe.contains("attention") || recipe.contains("quant:") {
            let shape =
                if recipe.contains("attention") { "2x4x9x150 --kv-heads 1" } else { "140x300x512" };
            let shown = Project::with(&[("r.yaml", &recipe)])
                .json(&format!("run r.yaml --shape {shape}"), 0);
            assert_eq!(shown["verified"], true, "{name}");
        } else {
            Case::of(kernel.clone(), &recipe, problem_for(&recipe, [140, 300, 512])).verify();
        }
    }
}

/// The orders that CATLASS's own scheduler gives, as each tile's row and column.
#[test]
fn tiles_follow_the_identity_swizzle() {
    use catlass_kernels::gemm_f16_f16::tiling::{TILE_M, TILE_N, plan, tile_at};
    use catlass_runtime::kernel::gemm::Problem;
    let order = |m, n| {
        let tiling = plan(Problem::new(1, [m, n, 64], 24));
        let tiles = (0..tiling.tiles).map(|task| tile_at(tiling, task));
        tiles
            .map(|tile| format!("{}{}", tile.row / TILE_M, tile.col / TILE_N))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(order(5 * TILE_M, 2 * TILE_N + 1), "00 10 20 01 11 21 02 12 22 32 42 31 41 30 40");
    assert_eq!(order(2 * TILE_M, 4 * TILE_N), "00 01 02 10 11 12 13 03");
}

#[test]
fn a_bad_group_list_is_an_error_that_names_the_entry() {
    let kernel = try_kernel("{op: grouped_gemm, dtype: f16}").unwrap();
    for (ends, cause) in [
        ([5, 3], "decreases from 5 to 3 at group 1"),
        ([5, 9], "group 1 ends at 9, past the end of m = 8"),
        ([-1, 8], "entry 0 is negative"),
    ] {
        let mut npu = Device::new("Ascend910B2").unwrap();
        let a = npu.upload(&[f16::ONE; 32], [8, 4]).unwrap();
        let b = npu.upload(&[f16::ONE; 24], [2, 4, 3]).unwrap();
        let list = npu.upload::<i32>(&ends, [2]).unwrap();
        kernel.call(&mut npu, &Call::new(&[&a, &b, &list])).unwrap();
        let error = npu.synchronize().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn an_impossible_convolution_is_an_error_that_says_why() {
    let project = Project::with(&[("r.yaml", "{op: conv2d, dtype: f16}")]);
    for (options, cause) in [
        ("--filter 8x7x7", "the filter spans 7 rows, and the padded image has only 5"),
        ("--filter 8x3x3 --dilation 1x3", "the filter spans 7 columns"),
        ("--stride 0", "at least 1"),
        ("--stride 64", "the im2col load takes at most 63"),
    ] {
        for command in ["run", "profile"] {
            project.refuses(&format!("{command} r.yaml --shape 1x3x5x5 {options}"), cause);
        }
    }
}

#[test]
fn every_command_takes_every_operator() {
    let project = Project::with(&[
        ("recipes/batch.yaml", "dtype: f16"),
        ("recipes/groups.yaml", "{op: grouped_gemm, dtype: f16}"),
        ("recipes/conv.yaml", "{op: conv2d, dtype: f16}"),
    ]);
    project.json("test", 0);
    for (name, options) in [
        ("batch", "--shape 3x20x30x40"),
        ("groups", "--shape 50x30x40 --groups 13,0,37"),
        ("conv", "--shape 2x5x9x11 --filter 7x3x2 --stride 2 --padding 1"),
    ] {
        let run = project.json(&format!("run recipes/{name}.yaml {options}"), 0);
        let profile = project.json(&format!("profile recipes/{name}.yaml {options}"), 0);
        assert_eq!((&run["verified"], &run["time_us"]), (&true.into(), &profile["time_us"]));
        assert_eq!(project.json(&format!("route {options}"), 0)["chosen"], name);
    }
}
