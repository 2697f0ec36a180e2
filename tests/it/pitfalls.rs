//! Faults that users of other kernel tools have reported, each as its smallest case.

use catlass_kernels::gemm_f16_f16;
use catlass_runtime::boost_comm::Call;
use catlass_runtime::kernel::gemm;
use catlass_runtime::{DType, Device, TensorDesc};
use serde_json::{Value, json};

use crate::support::{Case, Problem, Project};

/// What `check` says of a recipe that it rejects.
fn rejection(recipe: &str) -> Value {
    Project::with(&[("r.yaml", recipe)]).json("check r.yaml", 1)["recipes"][0].take()
}

/// The recipe with the keys that a diagnostic suggests.
pub fn fixed(recipe: &str, diagnostic: &Value) -> String {
    let mut recipe: Value = serde_yaml::from_str(recipe).unwrap();
    for (path, value) in diagnostic["fix"].as_object().unwrap() {
        *path.split('.').fold(&mut recipe, |map, key| &mut map[key]) = value.clone();
    }
    recipe.to_string()
}

#[test]
fn a_k_tail_reads_no_padding() {
    for k in [200, 1, 15, 17, 257] {
        for layout in ["{}", "{a: col_major, b: col_major}"] {
            let tile = "{l1: 64x128x256, l0: 64x128x128}";
            Case::new(&format!("{{dtype: f16, layout: {layout}, tile: {tile}}}"), [64, 128, k])
                .verify();
        }
    }
}

#[test]
fn one_row_and_ragged_rows_pass_through_the_vector_cores() {
    for m in [1, 17, 40, 100, 250] {
        Case::new("{dtype: f16, epilogue: [gelu]}", [m, 257, 128]).verify();
    }
}

#[test]
fn a_misaligned_depth_is_rejected_with_both_neighbours() {
    let diagnostic =
        &rejection("{dtype: f16, tile: {l1: 64x64x256, l0: 64x64x24}}")["diagnostics"][0];
    assert_eq!(diagnostic["message"], "`tile.l0` has k = 24, which is not a multiple of 16");
    assert_eq!(diagnostic["help"], "use `tile.l0: [64, 64, 16]`, or `tile.l0: [64, 64, 32]`");

    let mut case = Case::new("{dtype: f16, tile: {l1: 64x64x256, l0: 64x64x16}}", [64, 64, 24]);
    case.inputs.values_mut().for_each(|values| values.fill(1.0));
    assert_eq!(case.verify(), [24.0; 64 * 64]);
}

#[test]
fn double_buffering_counts_against_l0() {
    let recipe = "{dtype: f16, tile: {l1: 64x512x128, l0: 64x512x128}, buffering: {l1: 2, l0: 2}}";
    let rejection = rejection(recipe);
    assert_eq!(rejection["buffers"]["l0b"], json!({"used": 262144, "capacity": 65536}));
    let diagnostic = &rejection["diagnostics"][0];
    assert_eq!(
        diagnostic["message"],
        "L0B overflows: 2 stages × 512 × 128 × 2 B = 256 KiB; L0B holds 64 KiB"
    );
    Case::new(&fixed(recipe, diagnostic), [70, 600, 150]).verify();
}

#[test]
fn multi_buffering_counts_against_ub() {
    let recipe = |stages| {
        format!(
            "{{dtype: f32, epilogue: [residual], tile: {{ub: [64, 256]}}, buffering: {{ub: {stages}}}}}"
        )
    };
    let accepted = Project::with(&[("r.yaml", &recipe(1))]).json("check r.yaml", 0);
    assert_eq!(accepted["recipes"][0]["buffers"]["ub"]["used"], 196608);
    Case::new(&recipe(1), [130, 300, 20]).verify();

    let rejection = rejection(&recipe(2));
    assert_eq!(rejection["buffers"]["ub"]["used"], 393216);
    let diagnostic = &rejection["diagnostics"][0];
    for buffer in ["accumulators", "residual", "output"] {
        let line = format!("{buffer}: 2 stages × 64 × 256 × 4 B = 128 KiB");
        assert!(diagnostic["notes"].as_array().unwrap().contains(&json!(line)), "{diagnostic}");
    }
    assert!(diagnostic["fix"]["tile.ub"].is_array());
    Case::new(&fixed(&recipe(2), diagnostic), [130, 300, 20]).verify();
}

#[test]
fn a_missing_wait_is_a_race_even_when_the_values_are_right() {
    let case = Case::new("{dtype: bf16, tile: {l1: 16x64x128}}", [16, 64, 512]);
    assert_eq!(crate::flags::redundant_flags(&case, 1), crate::flags::IMPLIED);
}

#[test]
fn event_ids_run_out_before_memory_does() {
    let recipe = |a| {
        format!(
            "{{dtype: f16, tile: {{l1: 32x128x128, l0: 32x128x32}}, buffering: {{l1a: {a}, l1b: 4}}}}"
        )
    };
    let diagnostics = &rejection(&recipe(5))["diagnostics"];
    assert_eq!(diagnostics.as_array().unwrap().len(), 1);
    assert_eq!(diagnostics[0]["message"], "5 l1a + 4 l1b stages need 9 of 8 event ids");
    Case::new(&recipe(4), [70, 140, 1200]).verify();
}

#[test]
fn a_pitch_past_16_bits_is_copied_line_by_line() {
    for pitch in [65535, 65536, 65552] {
        for layout in ["{}", "{a: col_major, b: col_major}"] {
            let mut case = Case::new(&format!("{{dtype: f16, layout: {layout}}}"), [2, 16, 32]);
            case.pitches = [Some(pitch); 2];
            case.verify();
        }
    }
}

#[test]
fn an_empty_k_gives_the_epilogue_of_zero() {
    let case = Case::new("{dtype: bf16, epilogue: [bias]}", [3, 16, 0]);
    assert_eq!(case.verify(), case.inputs["bias"].repeat(3));
}

#[test]
fn offsets_and_tile_counts_do_not_stop_at_32_bits() {
    let [m, n, k] = [49152, 65536, 65536];
    let a = TensorDesc::new(DType::F16, [2, m, k]);
    assert_eq!(a.strides()[0], 3_221_225_472);
    let tiling = gemm_f16_f16::tiling::plan(gemm::Problem::new(2, [m, n, k], 24));
    assert_eq!((tiling.tiles, tiling.blocks), (196_608, 24));
    assert_eq!(gemm_f16_f16::tiling::tile_at(tiling, tiling.tiles - 1).matrix, 1);

    // With no values, nothing is allocated, so a kernel can really reach that far.
    let mut npu = Device::new("Ascend910B2").unwrap();
    let a = npu.empty(a).unwrap().narrow(1, 0..1).unwrap().narrow(2, 0..16).unwrap();
    let b = npu.empty(TensorDesc::new(DType::F16, [16, 16])).unwrap();
    let (launch, _) = gemm_f16_f16::register::gemm().plan(&mut npu, &Call::new(&[&a, &b])).unwrap();
    assert!(launch.listing(npu.soc()).unwrap().iter().any(|line| line.contains("6442450944")));

    let project = Project::with(&[("r.yaml", "dtype: f16")]);
    project
        .refuses("profile r.yaml --shape 1073741824x1073741824x1073741824x16", "overflows 64 bits");
}

#[test]
fn empty_groups_give_zeros_or_write_nothing() {
    let groups =
        Problem::Grouped { sizes: [16, 16, 32], groups: vec![0, 8, 8, 0, 16], along_k: true };
    let c = Case::new("{op: grouped_gemm, dtype: bf16, groups: {along: k}}", groups).verify();
    let is_zero: Vec<bool> = c.chunks(256).map(|group| group == [0.0; 256]).collect();
    assert_eq!(is_zero, [true, false, false, true, false]);

    let case = Case::new("{dtype: bf16, shuffle_k: true, epilogue: [bias]}", [3, 16, 0]);
    assert_eq!(case.verify(), case.inputs["bias"].repeat(3));

    for m in [0, 16] {
        let groups = Problem::Grouped { sizes: [m, 16, 32], groups: vec![0; 3], along_k: false };
        Case::new("{op: grouped_gemm, dtype: bf16}", groups).verify();
    }
}

#[test]
fn partial_sums_are_not_kept_in_16_bits() {
    let product = |overflow: &str, row_of_b: fn(usize) -> f64| {
        let recipe = format!("{{dtype: f16, schedule: {{split_k: 2}}, overflow: {overflow}}}");
        let mut case = Case::new(&recipe, [16, 16, 512]);
        let b = (0..512 * 16).map(|at| row_of_b(at / 16)).collect();
        case.inputs.extend([("a", vec![16.0; 16 * 512]), ("b", b)]);
        case.verify()[0]
    };
    assert_eq!(product("ieee", |row| if row < 256 { 16.0 } else { -16.0 }), 0.0);
    for overflow in ["ieee", "saturate"] {
        let nearly_cancelling = |row| if row < 256 { 16.0 + f64::from(row == 0) } else { -16.0 };
        assert_eq!(product(overflow, nearly_cancelling), 16.0);
    }
    assert_eq!(product("ieee", |_| 16.0), f64::INFINITY);
    assert_eq!(product("saturate", |_| 16.0), 65504.0);
}

#[test]
fn a_tile_that_no_library_takes_is_rejected_before_any_file_is_written() {
    let recipe = "soc: Ascend950\ndtype: f32\ntile:\n  l1: 128x256x64\n  l0: 128x256x64\nbuffering: double\n";
    let rejection = rejection(recipe);
    assert_eq!(rejection["buffers"]["l0b"], json!({"used": 131072, "capacity": 65536}));
    let diagnostic = &rejection["diagnostics"][0];
    assert_eq!(
        (&diagnostic["line"], &diagnostic["fix"]),
        (&json!(5), &json!({"tile.l0": [128, 256, 32]}))
    );

    let project = Project::with(&[("recipes/r.yaml", recipe)]);
    project.refuses("generate", "L0B overflows");
    assert!(!project.path("generated").exists());
}
