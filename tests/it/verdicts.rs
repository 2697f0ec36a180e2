//! What `run` and `test` say of a result.

use serde_json::{Value, json};

use crate::support::Project;

/// The kind, the place and the count of each loss.
fn losses(told: &Value) -> Value {
    let brief = |loss: &Value| json!([loss["kind"], loss["in"], loss["count"]]);
    told["losses"].as_array().unwrap().iter().map(brief).collect()
}

#[track_caller]
fn assert_error_is(told: &Value, wanted: f64) {
    let error = told["end_to_end_error"].as_f64().unwrap();
    assert!((error - wanted).abs() <= 1e-6 * wanted, "{error}, not {wanted}");
}

#[test]
fn inputs_that_underflow_count_in_the_end_to_end_error() {
    let (told, c) =
        Project::computing("dtype: f16", &[("a", &[2, 8], &[1000.0]), ("b", &[8, 3], &[1e-9])]);
    assert_eq!(
        (c, &told["verified"], &told["max_error"]),
        (vec![0.0; 6], &json!(true), &json!(0.0))
    );
    assert_error_is(&told, 8e-6);
    assert_eq!(losses(&told), json!([["underflow", "b", 24]]));
}

#[test]
fn the_end_to_end_error_counts_every_rounding() {
    let third = 1.0 / 3.0;
    for (recipe, other) in [
        ("dtype: {a: bf16, c: f32}", None),
        ("dtype: hf32", None),
        (
            "{dtype: {a: f16, c: f32, col_scale: bf16}, epilogue: [col_scale]}",
            Some(("col_scale", &[1][..], &[third][..])),
        ),
    ] {
        let inputs = [("a", &[1, 4][..], &[third][..]), ("b", &[4, 1], &[3.0])];
        let (told, c) =
            Project::computing(recipe, &Vec::from_iter(inputs.into_iter().chain(other)));
        assert_error_is(&told, (c[0] - 4.0 * other.map_or(1.0, |_| third)).abs());
        assert!(
            told["end_to_end_error"].as_f64() > Some(1e-4) && losses(&told) == json!([]),
            "{told}"
        );
    }
}

#[test]
fn scales_that_vanish_in_the_widened_weights_are_reported() {
    let recipe = "{dtype: {a: f16, b: i8, c: f32, b_scale: f32}, quant: {group: 16}}";
    let inputs = [
        ("a", &[1, 16][..], &[512.0][..]),
        ("b", &[16, 2], &[2.0]),
        ("b_scale", &[1, 2], &[1e-9, 1.0]),
    ];
    let (told, c) = Project::computing(recipe, &inputs);
    assert_eq!(c, [0.0, 16384.0]);
    assert_error_is(&told, 16384e-9);
    assert_eq!(losses(&told), json!([["underflow", "b × b_scale", 16]]));
}

#[test]
fn results_outside_the_range_of_c_are_reported() {
    let run = |recipe, a: f64| {
        Project::computing(recipe, &[("a", &[2, 4], &[a]), ("b", &[4, 2], &[a])]).0
    };
    let infinite = run("dtype: f16", 256.0);
    assert_eq!(
        (losses(&infinite), &infinite["end_to_end_error"]),
        (json!([["overflow", "c", 4]]), &json!(f64::MAX))
    );

    let saturated = run("{dtype: f16, overflow: saturate}", 256.0);
    assert_error_is(&saturated, 262_144.0 - 65504.0);
    assert_eq!(losses(&saturated), json!([["overflow", "c", 4]]));
    assert_eq!(losses(&run("dtype: {a: i8, c: i8}", 100.0)), json!([["overflow", "c", 4]]));
    assert_eq!(losses(&run("dtype: f16", 2_f64.powi(-14))), json!([["underflow", "c", 4]]));

    let on_the_way = run("{dtype: f32, epilogue: [{scale: 1e-30}]}", 1e25);
    assert_eq!(losses(&on_the_way), json!([["overflow", "intermediate results", 4]]));
}

#[test]
fn a_result_with_losses_is_not_called_exact() {
    let project = Project::with(&[("r.yaml", "dtype: f16")]);
    project.write_npy("a.npy", &[4, 4], &[300.0]);
    let told = project.run("run r.yaml --input a=a.npy b=a.npy");
    assert!(
        told.stdout.contains("largest error inf") && told.stdout.contains("overflow in c"),
        "{told:?}"
    );
    assert!(
        !told.stdout.contains("0.00e0") && told.stderr.contains("16 of 16 overflow"),
        "{told:?}"
    );
}

#[test]
fn ordinary_runs_lose_nothing() {
    for recipe in [
        "dtype: f16",
        "{dtype: f16, epilogue: [bias, gelu]}",
        "{dtype: {a: f16, b: i4, b_zero: f16}, quant: {group: 64}}",
        "{dtype: {a: i8, c: f16}, epilogue: [col_scale, row_scale]}",
    ] {
        let told = Project::with(&[("r.yaml", recipe)]).json("run r.yaml --shape 64x128x512", 0);
        assert_eq!(losses(&told), json!([]), "{recipe}");
    }
}

#[test]
fn right_results_of_extreme_values_are_verified() {
    let extremes = [
        0.0,
        1e-42,
        -1e-20,
        1.0,
        -13.0,
        89.0,
        1e20,
        -3e38,
        3e38,
        f64::INFINITY,
        -f64::INFINITY,
        f64::NAN,
    ];
    let pairs: Vec<f64> =
        extremes.iter().flat_map(|&x| extremes.iter().flat_map(move |&y| [x, y])).collect();
    for epilogue in [
        "",
        "relu, {shift: -12}, gelu",
        "{clamp: [-9, 9]}, silu, {scale: 1e-30}",
        "{scale: 1e-30}, gelu_tanh",
        "tanh, {leaky_relu: 0.1}",
        "sigmoid, {scale: 1e30}",
        "{expr: 'exp(x) / (1 + exp(x))'}",
        "{expr: 'sqrt(abs(x)) * x * x - ln(relu(x))'}",
    ] {
        for keys in
            ["dtype: f32", "dtype: {a: bf16, c: f16}, overflow: saturate", "dtype: {a: f32, c: i8}"]
        {
            let recipe = format!("{{{keys}, epilogue: [{epilogue}]}}");
            let b = [1.0, 2.0, 1e20, 1.0, -2.0, 1e-20];
            let (told, _) =
                Project::computing(&recipe, &[("a", &[144, 2], &pairs), ("b", &[2, 3], &b)]);
            assert_eq!(told["verified"], true, "{recipe}");
        }
    }
}

#[test]
fn random_inputs_are_named_and_a_saved_result_of_them_needs_a_seed() {
    let project = Project::with(&[
        ("r.yaml", "{dtype: f16, epilogue: [bias, linear_combination]}"),
        ("moe.yaml", "{op: grouped_gemm, dtype: f16}"),
    ]);
    project.write_npy("a.npy", &[4, 4], &[1.0]);
    project.write_npy("experts.npy", &[2, 4, 4], &[1.0]);
    let run = "run r.yaml --input a=a.npy b=a.npy";
    assert!(project.run(run).stdout.contains("bias, c_in, from seed 0"));
    assert_eq!(project.json(&format!("{run} --set beta=0"), 0)["random_inputs"], json!(["bias"]));

    project.refuses(&format!("{run} --output c.npy"), "no --input gives `bias`, `c_in`");
    let grouped = "run moe.yaml --input a=a.npy b=experts.npy --output c.npy";
    project.refuses(grouped, "made-up groups");
    assert!(!project.path("c.npy").exists());
    project.json(&format!("{run} --output c.npy --seed 0"), 0);
    project.json(&format!("{grouped} --groups 3,1"), 0);
    project.json("run r.yaml --shape 4x4x4 --output c.npy", 0);
}

#[test]
fn test_and_tune_find_a_kernel_that_is_wrong_only_on_the_whole_chip() {
    let concept = "pub fn cube(core: &mut Core, args: Args) {
        start_cube(core, args);
        for turn in 0..turns(core, args.tiling) {
            let tile = tile_at(args.tiling, turn * core.blocks().min(8) + core.block());
            compute_tile(core, args, tile);
        }
        finish_cube(core, args);
    }";
    let recipe = "{dtype: f16, schedule: round_robin, tile: {l1: 32x32x32}, templates: {concept: eight.rs.tera}}";
    let project = Project::with(&[("r.yaml", recipe), ("eight.rs.tera", concept)]);
    let told = project.run("test r.yaml");
    assert!(told.status == 1 && told.stdout.contains("FAILED at 3 of 18 shapes"), "{told:?}");
    assert!(told.stderr.contains("on 24 cores") && !told.stderr.contains("on 2 cores"), "{told:?}");
    project.refuses("tune r.yaml --shape 64x64x64", "race");
}

#[test]
fn a_sum_that_only_its_bias_keeps_in_range_is_verified() {
    for (bias, wanted) in [(-2_f64.powi(127), 2_f64.powi(127)), (f64::NEG_INFINITY, 0.0)] {
        let inputs = [
            ("a", &[1, 1][..], &[2_f64.powi(127)][..]),
            ("b", &[1, 1], &[2.0]),
            ("bias", &[1], &[bias]),
        ];
        let (told, c) = Project::computing("{dtype: f32, epilogue: [bias, relu]}", &inputs);
        assert_eq!((c[0], &told["end_to_end_error"]), (wanted, &json!(0.0)));
    }
}

#[test]
fn losses_are_reported_after_an_activation_in_hf32_and_under_saturation() {
    let ones = [("a", &[3, 1][..], &[1.0][..]), ("b", &[1, 1], &[1.0])];
    let scaled = [&ones[..], &[("row_scale", &[3], &[1.0, 1e-9, 1e-9])]].concat();
    let (told, _) = Project::computing("{dtype: f16, epilogue: [gelu, row_scale]}", &scaled);
    assert_eq!(losses(&told), json!([["underflow", "c", 2]]));

    let (told, _) =
        Project::computing("{dtype: f16, overflow: saturate, epilogue: [{expr: sqrt(-x)}]}", &ones);
    assert_eq!(losses(&told), json!([["nan", "c", 3]]));

    let (told, _) =
        Project::computing("dtype: hf32", &[("a", &[1, 1], &[3.4028e38]), ("b", &[1, 1], &[0.5])]);
    assert_eq!(losses(&told), json!([["overflow", "a", 1]]));
}
