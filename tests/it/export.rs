//! `export --to catlass`. `SNAPSHOTS=overwrite cargo test export` records the files in `tests/exported`.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Project, random};

const EXPORT: &str = "export r --to catlass --out out";

fn project(recipes: &[(&str, &str)]) -> Project {
    let project = Project::with(&[]);
    recipes.iter().for_each(|(name, text)| project.write(&format!("r/{name}.yaml"), text));
    project
}

fn assert_recorded(text: String, name: &str) {
    let recorded = snapbox::Data::read_from(&Path::new("tests/exported").join(name), None);
    snapbox::assert_data_eq!(text, recorded.raw());
}

fn resolved(project: &Project, path: &str) -> Value {
    project.json(&format!("check {path}"), 0)["recipes"][0]["resolved"].clone()
}

#[test]
fn kernels_have_their_recorded_text() {
    let recipes = [
        ("plain", "{dtype: f16, register: {prefer: [{m: [1, 64]}, {n: 128, k: [0, 512]}]}}"),
        ("graph", "{dtype: bf16, epilogue: [bias, silu, residual], tile: {ub: [8, 256]}}"),
        ("split_k", "{soc: Ascend950PR, dtype: f16, schedule: {split_k: 4}, swizzle: none}"),
        ("dequant", include_str!("../../recipes/linear_w8a8.yaml")),
    ];
    let project = project(&recipes);
    project.json(EXPORT, 0);
    for (name, _) in recipes {
        assert_recorded(project.read(&format!("out/kernels/{name}.cpp")), &format!("{name}.cpp"));
    }
    let table = project.read("out/src/recipes.cpp");
    assert!(table.contains("{ Range{1u, 64u}, Range{}, Range{} }"), "{table}");
    assert!(table.contains("{ Range{}, Range{128u, 128u}, Range{0u, 512u} }"), "{table}");
}

#[test]
fn each_family_gets_its_own_kernel_on_each_chip() {
    let both = "soc: [Ascend910B2, Ascend910B4, Ascend950PR]";
    let cases = [
        ("dtype: f16", ["BatchedMatmulTla<"; 2]),
        ("dtype: hf32", ["/* hf32 */ true"; 2]),
        ("dtype: f16, epilogue: [relu]", ["/* relu */ true"; 2]),
        (
            "dtype: bf16, epilogue: [bias]",
            ["A2Copies<Copies, ElementBias>", "ElementBias, Copies>"],
        ),
        ("dtype: f16, prologue: [prefetch], shuffle_k: true", ["/* shuffle k */ true"; 2]),
        ("dtype: f16, buffering: {l1b: 1, l0a: 1}", ["/* l1b */ 1, /* l0a */ 1, /* l0b */ 2"; 2]),
        ("dtype: f16, swizzle: {offset: 5, along: n}", ["return run<ALONG_N>"; 2]),
        ("dtype: f16, epilogue: [gelu_tanh]", ["RingMatmul<", "BasicMatmulTlaUbVisitor<"]),
        ("dtype: f16, schedule: split_k", ["MultiCoreSplitkMatmulTla<"; 2]),
        ("dtype: f16, schedule: stream_k", ["StreamkMatmulTla<"; 2]),
        ("dtype: f16, op: grouped_gemm", ["SwizzleEachGroup<"; 2]),
    ];
    for (keys, marks) in cases {
        let project = project(&[("x", &format!("{{{both}, {keys}}}"))]);
        project.json(EXPORT, 0);
        for (suffix, mark) in ["a2", "950"].into_iter().zip(marks) {
            let source = project.read(&format!("out/kernels/x_{suffix}.cpp"));
            assert!(source.contains(mark), "{keys}: {source}");
        }
    }
}

#[test]
fn refusals_have_their_recorded_message_and_write_nothing() {
    let project = project(&[
        ("a_fine", "dtype: f16"),
        ("b_policy", "{dtype: f16, tile: {l0: [64, 128, 128]}, schedule: greedy, shuffle_k: true}"),
        ("c_erf", "{dtype: f16, epilogue: [bias, gelu]}"),
        ("d_weights", "{dtype: {a: f16, b: i8}, layout: {c: col_major}}"),
        ("e_chip", "{soc: Ascend910A, dtype: f16}"),
        ("f_pieces", "{dtype: f16, schedule: split_k, tile: {ub: [16, 64]}}"),
    ]);
    let outcome = project.run(EXPORT);
    assert_eq!(outcome.status, 1);
    assert_recorded(outcome.stderr, "refusals.txt");
    project.refuses(&format!("{EXPORT} --nearest"), "computes something else");
    assert!(!project.path("out").exists());
}

/// Makes the changes that a refusal lists, as a user would.
fn follow(recipe: &mut Value, refusal: &str) {
    for line in refusal.lines().filter_map(|line| line.strip_prefix("    ")) {
        let (path, value) = match line.strip_prefix("no ") {
            Some(path) => (path, None),
            None => line.split_once(": ").map(|(path, value)| (path, Some(value))).unwrap(),
        };
        let (map, key) = match path.split_once('.') {
            Some((outer, key)) => (&mut recipe[outer], key),
            None => (&mut *recipe, path),
        };
        match value {
            Some(value) => map[key] = serde_yaml::from_str(value).unwrap(),
            None => _ = map.as_object_mut().map(|map| map.remove(key)),
        }
    }
}

#[test]
fn the_nearest_recipe_to_any_other_is_exported() {
    let mut refused = 0;
    for seed in 0..150 {
        let recipe = random::recipe(&mut fastrand::Rng::with_seed(seed));
        let project = project(&[("drawn", &recipe.to_string())]);
        if project.run("check r").status != 0 {
            continue;
        }
        let mut recipe = resolved(&project, "r");
        project.write("r/drawn.yaml", recipe.to_string());
        let outcome = project.run(EXPORT);
        if outcome.status != 0 {
            refused += 1;
            follow(&mut recipe, &outcome.stderr);
            project.write("r/drawn.yaml", recipe.to_string());
            let again = project.run(EXPORT);
            assert_eq!(again.status, 0, "seed {seed}: {}{}", outcome.stderr, again.stderr);
        }
    }
    assert!(refused > 50, "{refused}");
}

#[test]
fn nearest_retunes_for_the_preferred_shapes_and_gives_both_times() {
    let keys = "tile: {l1: [16, 256, 256]}, schedule: split_k, epilogue: [silu]";
    let range = "register: {prefer: [{m: [1, 16], n: 256, k: 8192}]}";
    let project = project(&[("thin", &format!("{{dtype: f16, {keys}, {range}}}"))]);
    project.refuses(EXPORT, "--nearest");
    let notes = project.json(&format!("{EXPORT} --nearest"), 0)["notes"].to_string();
    let [given, moved] = ["r/thin.yaml", "out/recipes/thin.yaml"];
    let [old, new] = [given, moved].map(|path| {
        let shown = project.json(&format!("profile {path} --shape 16x256x8192"), 0);
        shown["time_us"].as_f64().unwrap()
    });
    let times = format!("takes {new:.1} µs for the recipe's {old:.1} at 16x256x8192");
    assert!(notes.contains(&times) && notes.contains("schedule: round_robin"), "{notes}");
    project.write("plain.yaml", project.read(given).replace("split_k", "round_robin"));
    let untuned = project.json("profile plain.yaml --shape 16x256x8192", 0)["time_us"].clone();
    assert!(new < 0.8 * untuned.as_f64().unwrap(), "{new} µs, and {untuned} untuned");
    for key in ["dtype", "layout", "epilogue", "register"] {
        assert_eq!(resolved(&project, given)[key], resolved(&project, moved)[key]);
    }
}

#[test]
fn a_default_that_catlass_cannot_take_gives_way() {
    let project = project(&[("x", "{dtype: f16, epilogue: [residual]}")]);
    let notes = project.json(EXPORT, 0)["notes"].clone();
    assert_eq!(notes, json!(["`x` on Ascend910B2 is exported with tile.ub: [16, 256]"]));
}

#[test]
fn sums_of_parts_that_catlass_has_no_room_for_are_refused() {
    for (keys, nearest) in [
        ("tile: {l1: [16, 16, 16]}, schedule: {split_k: 1024}", "schedule: {split_k: 768}"),
        ("soc: Ascend950PR, tile: {l1: [16, 1024, 32]}, schedule: stream_k", "[16, 512, 32]"),
    ] {
        project(&[("x", &format!("{{dtype: f16, {keys}}}"))]).refuses(EXPORT, nearest);
    }
}

#[test]
fn a_hostile_name_stays_text() {
    let name = r#"../"); ${X} */ ??/ =1,é\"#;
    let project = project(&[("x", &json!({"name": name, "dtype": "f16"}).to_string())]);
    let files = project.json(EXPORT, 0)["files"].clone();
    for file in files.as_array().unwrap().iter().map(|file| file.as_str().unwrap()) {
        assert!(!file.contains(".."), "{file}");
        assert_eq!(project.read(file).contains("${X}"), file.ends_with(".yaml"), "{file}");
    }
    let literal =
        r#"{"..\057\042\051\073 \044\173X\175 \052\057 \077\077\057 \0751,\303\251\134","#;
    assert!(project.read("out/src/recipes.cpp").contains(literal));
    assert!(project.read("out/CMakeLists.txt").contains("kernels/x_1_ue9.cpp\n"));
    assert_eq!(resolved(&project, "out/recipes/x_1_ue9.yaml")["name"], name);
}

#[test]
fn only_exported_files_are_replaced_or_removed() {
    let project = project(&[("one", "dtype: f16"), ("two", "{dtype: f16, epilogue: [silu]}")]);
    project.json(EXPORT, 0);
    assert_eq!(project.json(EXPORT, 0)["changes"], json!([]));

    let of_another_command = "# @generated by catlass-gen tune.\ndtype: bf16\n";
    project.write("out/recipes/tuned.yaml", of_another_command);
    project.write("out/kernels/mine.cpp", "// Mine.\n");
    project.write("out/recipes/copy.yaml", project.read("out/recipes/one.yaml"));
    project.json("export out/recipes/copy.yaml --to catlass --out out", 0);
    assert!(project.path("out/recipes/copy.yaml").exists());
    for gone in ["kernels/two.cpp", "recipes/two.yaml", "src/graph.hpp"] {
        assert!(!project.path("out").join(gone).exists(), "{gone}");
    }
    assert!(project.path("out/kernels/mine.cpp").exists());

    project.write("r/tuned.yaml", "dtype: f16");
    project.refuses(EXPORT, "tuned.yaml was not written by `export`");
    assert_eq!(project.read("out/recipes/tuned.yaml"), of_another_command);
    assert!(!project.path("out/kernels/two.cpp").exists());
}

#[test]
fn two_recipes_never_share_a_file() {
    let both = "{soc: [Ascend910B2, Ascend950PR], dtype: f16}";
    project(&[("x", both), ("x_950", "dtype: f16")]).refuses(EXPORT, "kernels/x_950.cpp");
}

#[test]
fn calibrate_finds_the_recipes_of_measured_rows() {
    let project = project(&[("dense", "dtype: f16"), ("moe", "{dtype: f16, op: grouped_gemm}")]);
    project.write("mine.yaml", "{format: 1, name: Mine, extends: Ascend910B3}");
    project.json(&format!("{EXPORT} --soc mine.yaml"), 0);
    let rows = "recipe,shape,soc,cores,cache,time_us,groups\n\
        recipes/dense.yaml,2x128x256x256,Ascend910B3,20,cold,9.50,\n\
        recipes/moe.yaml,128x256x256,Ascend910B3,20,warm,8.25,\"91,0,37\"\n";
    project.write("out/measured.csv", rows);
    let report = project.run("calibrate out/measured.csv --report");
    assert!(report.status == 0 && report.stdout.contains("recipes/moe.yaml"), "{report:?}");
}
