//! Recipes that the chip cannot run in the obvious way get a legal one, or the arithmetic of why not.
//!
//! Each test names its page of the Ascend C API reference, in the vendor's `asc-devkit`.

use std::fs;

use catlass_runtime::kernel::SCRATCH_BYTES;
use catlass_runtime::{Device, Soc};
use serde_json::{Value, json};

use crate::support::{Case, Conv, Problem, Project, random};

/// Verifies a recipe on a problem, and gives its instructions.
#[track_caller]
fn instructions(recipe: &str, problem: impl Into<Problem>) -> Vec<String> {
    let case = Case::new(recipe, problem);
    let mut npu = case.device();
    npu.set_cores(2).unwrap();
    case.verify_on(&mut npu);
    let (call, _) = case.call(&mut npu);
    case.kernel.plan(&mut npu, &call).unwrap().0.listing(npu.soc()).unwrap()
}

fn count(instructions: &[String], words: &[&str]) -> usize {
    instructions.iter().filter(|line| words.iter().all(|word| line.contains(word))).count()
}

#[track_caller]
fn checked(recipe: &str) -> Value {
    Project::with(&[("r.yaml", recipe)]).json("check r.yaml", 0)["recipes"][0].take()
}

fn used(recipe: &str, buffer: &str) -> usize {
    checked(recipe)["buffers"][buffer]["used"].as_u64().unwrap() as usize
}

#[track_caller]
fn refuses(recipe: &str, words: &[&str]) {
    Project::with(&[("r.yaml", recipe)]).stops("check r.yaml", words);
}

/// `LoadData_2D.md` and `LoadDataWithTranspose.md`: the 910A transposes only 16-bit types.
#[test]
fn the_910a_transposes_i8_on_its_vector_unit() {
    for layout in ["{b: row_major}", "{a: col_major, b: col_major}", "{a: col_major, b: zn}"] {
        let recipe = format!("{{soc: Ascend910A, dtype: i8, layout: {layout}}}");
        let issued = instructions(&recipe, [70, 130, 200]);
        assert!(count(&issued, &["TransDataTo5HD"]) > 0, "{recipe}");
        assert_eq!(count(&issued, &["LoadData", "Transpose"]), 0, "{recipe}");
    }
    let direct = "{soc: Ascend910A, dtype: i8, layout: {b: col_major}}";
    assert_eq!(count(&instructions(direct, [70, 130, 200]), &["TransDataTo5HD"]), 0);
}

/// `矩阵计算输入搬运约束.md`: no load transposes i4 into L0A.
#[test]
fn a_column_major_a_of_i4_is_transposed_on_the_vector_cores() {
    let issued = instructions("{dtype: i4, layout: {a: col_major, b: col_major}}", [70, 50, 200]);
    assert!(count(&issued, &["TransDataTo5HD"]) > 0);
    assert_eq!(count(&issued, &["LoadData", "Transpose"]), 0);
}

/// `LoadDataWithTranspose.md`: 8-bit types are transposed in squares of 32.
#[test]
fn transposed_i8_takes_whole_squares_of_l0() {
    let keys = "dtype: i8, tile: {l1: [64, 80, 768], l0: [64, 80, 384]}";
    assert_eq!(used(&format!("{{{keys}}}"), "l0b"), 96 * 384);
    instructions(&format!("{{{keys}}}"), [70, 170, 900]);
    let arithmetic = "2 stages × 96 × 384 × 1 B = 72 KiB";
    refuses(&format!("{{{keys}, buffering: {{l0b: 2}}}}"), &[arithmetic, "80 takes 96", "help"]);

    let straight = format!("{{{keys}, buffering: {{l0b: 2}}, layout: {{b: col_major}}}}");
    assert_eq!(used(&straight, "l0b"), 2 * 80 * 384);
}

/// `Mmad.md`, `kDirectionAlign`: after a transposing load of f32, k is aligned to 16.
#[test]
fn transposed_f32_aligns_k_to_16() {
    let keys = "dtype: f32, layout: {a: col_major, b: col_major}, \
                tile: {l1: [1024, 16, 8], l0: [1024, 16, 8]}";
    assert_eq!(used(&format!("{{{keys}}}"), "l0a"), 1024 * 16 * 4);
    let issued = instructions(&format!("{{{keys}}}"), [100, 20, 21]);
    assert_eq!(count(&issued, &["Mmad", "kDirectionAlign"]), count(&issued, &["Mmad"]));
    refuses(&format!("{{{keys}, buffering: {{l0a: 2}}}}"), &["= 128 KiB", "8 takes 16", "help"]);
}

/// `Fixpipe（L0C到GM数据搬运）.md`: the 950 has no mode for e5m2, and e4m3 only with a scale.
#[test]
fn the_950_stores_e5m2_from_its_vector_cores_and_e4m3_through_a_scale() {
    let issued = |c: &str| {
        instructions(&format!("{{soc: Ascend950PR, dtype: {{a: f16, c: {c}}}}}"), [40, 70, 30])
    };
    let (e5m2, e4m3) = (issued("f8e5m2"), issued("f8e4m3"));
    assert_eq!(count(&e5m2, &["Fixpipe", "e5m2"]), 0);
    assert!(count(&e5m2, &["Cast", "e5m2"]) > 0);
    assert!(count(&e4m3, &["Fixpipe", "e4m3"]) > 0);
    assert_eq!(count(&e4m3, &["Fixpipe", "e4m3", "deqScalar"]), count(&e4m3, &["Fixpipe", "e4m3"]));
}

/// `Cast.md`: i8 and i4 convert only from and to f16, and the 910A has no f32 to i32.
#[test]
fn narrow_integers_are_cast_through_f16() {
    let narrowed = instructions("{dtype: {a: f16, c: i8}}", [40, 70, 30]);
    assert!(count(&narrowed, &["Cast", "f16 to i8"]) > 0);
    assert_eq!(count(&narrowed, &["f32 to i8"]), 0);

    let widened =
        instructions(&fs::read_to_string("recipes/linear_w4a16.yaml").unwrap(), [9, 70, 256]);
    assert!(count(&widened, &["Cast", "i4 to f16"]) > 0);
    assert_eq!(count(&widened, &["i4 to f32"]), 0);

    let old = "{soc: Ascend910A, dtype: {a: f16, c: i32}}";
    instructions(old, [40, 70, 30]);
    assert!(checked(old)["notes"].to_string().contains("f32 to i32"), "{}", checked(old)["notes"]);
}

/// `Mmad.md`: at m = 1, A2 reads A as contiguous elements and not as fractals.
#[test]
fn a_single_row_is_multiplied_as_sixteen() {
    for recipe in ["dtype: f16", "dtype: i8", "{dtype: f32, layout: {a: col_major}}"] {
        let issued = instructions(recipe, [1, 300, 500]);
        assert_eq!(count(&issued, &["GEMV"]), 0, "{recipe}");
        assert_eq!(count(&issued, &["Mmad", " m=16,"]), count(&issued, &["Mmad"]), "{recipe}");
    }
}

/// `Mmad.md`: accumulating needs a barrier when m / 16 × n / 16 is below 10. The division may be read
/// either way: 49 × 49 is 9 fractals if it rounds down, as CATLASS's does, and 16 if it rounds up.
#[test]
fn a_short_multiplication_is_legal_whichever_way_its_size_rounds() {
    for [m, n] in [[49, 49], [48, 48], [17, 65], [1, 150], [64, 64]] {
        let issued = instructions("dtype: f16", [m, n, 700]);
        let size = |line: &str, name: &str| -> usize {
            line.split(name).nth(1).unwrap().split(',').next().unwrap().parse().unwrap()
        };
        let mut multiplications = issued.iter().filter(|line| line.contains("Mmad"));
        let is_short =
            multiplications.any(|it| (size(it, " m=") / 16) * (size(it, " n=") / 16) < 10);
        assert_eq!(count(&issued, &["Barrier M"]) > 0, is_short, "{m} × {n}");
    }
}

/// The reserves of L1 and UB are for the Matmul API and for `Select` (`Select.md`). CATLASS fills
/// both to the byte.
#[test]
fn a_reserve_counts_only_for_a_kernel_that_uses_it() {
    let shipped = fs::read_to_string("recipes/linear_w8a16.yaml").unwrap();
    assert_eq!(used(&shipped, "l1"), 512 << 10);

    let with = |step: &str| {
        let tile = "tile: {l1: [128, 256, 256], ub: [16, 256]}";
        let recipe = format!("{{dtype: {{a: f16, c: f32}}, {tile}, {step}}}");
        let selects = count(&instructions(&recipe, [40, 70, 30]), &["Select"]) > 0;
        let project = Project::with(&[("recipes/r.yaml", &recipe)]);
        project.json("generate", 0);
        let reserves = project.read("generated/src/r/kernel.rs").contains("UB_RESERVE");
        (selects, reserves, used(&recipe, "ub"))
    };
    let plain = with("epilogue: [{scale: 2}]");
    let saturating = with("epilogue: [{scale: 2}], overflow: saturate");
    assert_eq!((plain.0, plain.1, saturating.0, saturating.1), (false, false, true, true));
    assert!(saturating.2 >= plain.2 + SCRATCH_BYTES);
}

/// Scratch that `check` left out would collide with the kernel's own slots on such a chip.
#[test]
fn random_recipes_run_on_a_chip_with_only_the_buffers_that_check_counts() {
    let cases: u64 = std::env::var("CATLASS_CASES").map_or(120, |count| count.parse().unwrap());
    let mut ran = 0;
    for seed in 0..cases {
        let mut rng = fastrand::Rng::with_seed(seed + (1 << 32));
        let recipe = random::recipe(&mut rng);
        let project = Project::with(&[("r.yaml", &recipe.to_string())]);
        let shown: Value =
            serde_json::from_str(&project.run("check r.yaml --json").stdout).unwrap();
        let (shown, ub) = (&shown["recipes"][0], &shown["recipes"][0]["buffers"]["ub"]["used"]);
        // A recipe that keeps all of A in L1 limits k.
        if shown["ok"] != true || ub == 0 || recipe["tile"]["l1_a_k"] == "full" {
            continue;
        }
        let mut resolved = shown["resolved"].clone();
        let ub = ub.as_u64().max(Some(1024));
        let chip = json!({"name": "Tight", "extends": resolved["soc"], "bytes": {"ub": ub}});
        resolved["soc"] = "tight.yaml".into();
        project.write("tight.yaml", chip.to_string());
        project.write("r.yaml", resolved.to_string());
        let kernels = catlass_gen::load(project.path("r.yaml"));
        let kernels = kernels.unwrap_or_else(|error| panic!("{recipe}: {error}"));
        let kernel = kernels.iter().next().unwrap().clone();
        let mut npu = Device::with_soc(Soc::from_file(project.path("tight.yaml")).unwrap());
        npu.set_cores(2).unwrap();
        Case::of(kernel, &recipe.to_string(), random::problem(&mut rng, &recipe))
            .verify_on(&mut npu);
        ran += 1;
    }
    assert!(ran > cases / 4, "only {ran} of {cases} recipes use UB");
}

/// `LoadData_3D.md`: `mStartPt` holds at most 32767, and an image starts at the start of a row.
#[test]
fn wide_images_and_tiles_that_start_in_mid_row_fit_the_fields_of_the_3d_load() {
    for (images, filters, strides, pads) in [
        ([1, 16, 3, 32_000], [16, 3, 3], [1, 1], [1; 4]),
        ([1, 3, 4, 9001], [16, 3, 5], [1, 2], [0, 2, 1, 0]),
        ([2, 20, 37, 1000], [20, 3, 3], [2, 1], [1; 4]),
        ([1, 16, 300, 7], [16, 5, 1], [1, 1], [2, 0, 2, 0]),
    ] {
        for soc in ["Ascend910A", "Ascend910B2", "Ascend950PR"] {
            let conv = Conv { images, filters, strides, dilations: [1; 2], pads };
            let recipe = format!("{{soc: {soc}, op: conv2d, dtype: f16}}");
            assert!(count(&instructions(&recipe, Problem::Conv(conv)), &["Load3D"]) > 0);
        }
    }
}

/// `DataCopy` from L1 to the bias table moves units of 64 bytes of its source.
#[test]
fn the_bias_table_takes_whole_units_of_the_source() {
    for (bias, bytes) in [("f16", 64 * 4), ("f32", 48 * 4)] {
        let recipe = format!(
            "{{dtype: {{a: f16, bias: {bias}}}, epilogue: [bias], tile: {{l1: [64, 48, 64]}}}}"
        );
        assert_eq!(used(&recipe, "bias_table"), bytes, "{recipe}");
        instructions(&recipe, [70, 100, 30]);
    }
}

/// `Fixpipe（L0C到GM数据搬运）.md`: a column-major store starts at a multiple of 32 bytes.
#[test]
fn the_950_stores_a_column_major_c_at_any_address() {
    let batches = [vec![3], vec![3]];
    let recipe = "{soc: Ascend950PR, dtype: f16, layout: {c: col_major}}";
    instructions(recipe, Problem::Gemm { sizes: [301, 7, 30], batches });
}

/// The first generation's pages list no `Nd2Nz`, `Maxs`, `LeakyRelu` or `Brcb`.
#[test]
fn the_910a_keeps_to_its_own_instructions_and_check_names_its_stand_ins() {
    let keys = "dtype: f16, epilogue: [row_scale, relu, {leaky_relu: 0.5}]";
    let issued = instructions(&format!("{{soc: Ascend910A, {keys}}}"), [40, 70, 30]);
    for lacking in [": Maxs", ": LeakyRelu", ": Brcb"] {
        assert_eq!(count(&issued, &[lacking]), 0, "{lacking}");
    }
    let notes = |soc: &str| checked(&format!("{{soc: {soc}, {keys}}}"))["notes"].to_string();
    assert!(notes("Ascend910A").contains("stand-ins") && notes("Ascend910A").contains("Nd2Nz"));
    assert!(!notes("Ascend910B2").contains("stand-ins"));
}

/// A transposing load joins the last line of B and the padding after it in one byte.
#[test]
fn an_odd_k_of_i4_reads_nothing_uninitialised() {
    for b in ["row_major", "zn"] {
        instructions(&format!("{{dtype: i4, layout: {{b: {b}}}}}"), [5, 70, 33]);
    }
}

#[test]
fn a_way_around_the_chip_makes_its_own_room() {
    for recipe in [
        "{soc: Ascend910A, dtype: i8, buffering: {ub: 4}}",
        "{soc: Ascend910A, dtype: i8, tile: {ub: [128, 256]}}",
        "{dtype: i4, layout: {a: col_major}, epilogue: [{scale: 2}], buffering: {ub: 5}}",
        "{soc: Ascend950PR, dtype: f16, layout: {c: col_major}, tile: {ub: [128, 256]}}",
    ] {
        instructions(recipe, [64, 64, 64]);
    }
}

#[test]
fn an_own_epilogue_keeps_the_direct_column_major_store() {
    let template = "fn store_tile(core: &mut Core, args: Args, tile: Tile, sums: Local) {
        let to = block_of_c(core, args, tile);
        drain(core, to, sums);
    }";
    let keys = "dtype: f16, layout: {c: col_major}, templates: {epilogue: own.rs.tera}";
    let recipe = format!("{{soc: Ascend950PR, {keys}}}");
    let project = Project::with(&[("r.yaml", &recipe), ("own.rs.tera", template)]);
    assert_eq!(project.json("run r.yaml --shape 300x270x64", 0)["verified"], true);
}

#[test]
fn check_refuses_a_kernel_whose_instruction_the_chip_lacks() {
    let recipe = "{soc: chip.yaml, dtype: f32, layout: {c: col_major}, epilogue: [silu]}";
    for lacking in ["Exp", "Div", "Nd2Nz", "DataCopyPad", "Fixpipe", "TransDataTo5HD"] {
        let chip = format!("{{name: X, extends: Ascend910B2, instructions: {{{lacking}: null}}}}");
        let project = Project::with(&[("r.yaml", recipe), ("chip.yaml", &chip)]);
        project.refuses("check r.yaml", &format!("X has no {lacking}"));
    }
}

/// Copies of different lengths from one strip must meet in the same lines of L2.
#[test]
fn a_blocked_image_is_read_from_hbm_about_once() {
    let project = Project::with(&[("r.yaml", "{op: conv2d, dtype: f16, layout: nc1hwc0}")]);
    let problem = "--shape 1x16x224x224 --filter 64x7x7 --stride 2 --padding 3";
    let shown = project.json(&format!("profile r.yaml --advice none {problem}"), 0);
    let inputs = 2.0 * 16.0 * (224.0 * 224.0 + 64.0 * 49.0);
    assert!(shown["bytes"]["from_hbm"].as_f64().unwrap() < 1.1 * inputs, "{}", shown["bytes"]);
}
