//! What users add to a kernel: templates, formulas, presets and chips of their own.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Case, Project, random};

/// A recipe of `examples/templates`, verified on a shape that gives each core several tiles.
fn verified_example(name: &str) -> Vec<String> {
    let path = format!("examples/templates/{name}.yaml");
    let kernel = catlass_gen::load(&path).unwrap().get(name).unwrap().clone();
    let case = Case::of(kernel, &fs::read_to_string(path).unwrap(), [300, 270, 700]);
    let mut npu = case.device();
    npu.set_cores(2).unwrap();
    case.verify_on(&mut npu);
    listing(&case)
}

fn listing(case: &Case) -> Vec<String> {
    let mut npu = case.device();
    npu.set_cores(2).unwrap();
    let (call, _) = case.call(&mut npu);
    case.kernel.plan(&mut npu, &call).unwrap().0.listing(npu.soc()).unwrap()
}

#[test]
fn the_example_templates_are_right_and_only_reorder_the_built_in_kernel() {
    for (name, activation) in [("abba", "gelu"), ("backwards", "relu")] {
        let recipe = format!("{{dtype: f16, epilogue: [bias, {activation}]}}");
        let (own, built_in) =
            (verified_example(name), listing(&Case::new(&recipe, [300, 270, 700])));
        assert_eq!(own.len(), built_in.len(), "{name}");
        assert_ne!(own, built_in, "{name}");
    }
}

#[test]
fn a_template_can_refuse_a_recipe_that_it_cannot_serve() {
    let template = fs::read_to_string("examples/templates/backwards.rs.tera").unwrap();
    for keys in ["epilogue: [gelu]", "soc: Ascend910A, schedule: stream_k"] {
        let recipe = format!("{{dtype: f16, {keys}, templates: {{concept: own.rs.tera}}}}");
        let project = Project::with(&[("r.yaml", &recipe), ("own.rs.tera", &template)]);
        project.refuses("check r.yaml", "expect tiles in order");
    }
}

#[test]
fn an_own_mainloop_works_with_every_other_key() {
    let mainloop = fs::canonicalize("examples/templates/abba.rs.tera").unwrap();
    let mut accepted = 0;
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut recipe = random::recipe(&mut random);
        if crate::support::try_kernel(&recipe.to_string()).is_ok() {
            recipe["mainloop"] = json!(mainloop);
            let case = Case::new(&recipe.to_string(), random::problem(&mut random, &recipe));
            let mut npu = case.device();
            npu.set_cores(2).unwrap();
            case.verify_on(&mut npu);
            accepted += 1;
        }
    }
    assert!(accepted > 50);
}

fn with_template(role: &str, template: &str) -> Project {
    let recipe = format!("{{dtype: f16, templates: {{{role}: own.rs.tera}}}}");
    Project::with(&[("recipes/r.yaml", &recipe), ("recipes/own.rs.tera", template)])
}

#[test]
fn an_own_prologue_and_an_own_epilogue_reach_the_generated_crate() {
    let prologue = "fn prologue(core: &mut Core, _args: Args) {\n core.barrier(Pipe::Scalar);\n}";
    let epilogue = "fn store_tile(core: &mut Core, args: Args, tile: Tile, sums: Local) {
        core.barrier(Pipe::Fixpipe);
        let to = block_of_c(core, args, tile);
        drain(core, to, sums);
    }";
    for (role, template, pipe) in
        [("prologue", prologue, "Scalar"), ("epilogue", epilogue, "Fixpipe")]
    {
        let project = with_template(role, template);
        assert_eq!(project.json("test", 0)["recipes"][0]["ok"], true);
        project.json("generate", 0);
        assert!(
            project.read("generated/src/r/kernel.rs").contains(&format!("barrier(Pipe::{pipe})"))
        );
    }
}

#[test]
fn a_template_that_leaves_the_subset_is_reported_at_its_own_line() {
    for line in
        ["let all = vec![1, 2];", "while true {}", "load_c(core);", "let = 3;", "{{ depth }}"]
    {
        let template = format!(
            "{{% if true %}}\n{{% endif %}}fn multiply_tile(core: &mut Core, args: Args, tile: Tile, sums: Local) {{\n    {line}\n}}\n"
        );
        let project = with_template("mainloop", &template);
        for command in ["check", "generate", "run recipes/r.yaml"] {
            project.refuses(command, "own.rs.tera:3");
        }
        assert!(!project.path("generated").exists());
    }
}

#[test]
fn a_template_that_drops_a_wait_is_a_race_at_its_own_line() {
    let template = "fn load_a(core: &mut Core, args: Args, tile: Tile, slice: Slice) {
        let slot = L1_A.slot(slice.start / SLICE_K % 2, tile.m, slice.k);
        let block = block_of_a(core, args, tile, slice);
        core.copy_in(slot, block);
        let slot = core.acquire(L1_A, tile.m, slice.k);
        core.publish(slot);
    }";
    let project = with_template("mainloop", template);
    let hazards = &project.json("run recipes/r.yaml --shape 64x48x1024", 1)["hazards"];
    assert_eq!(hazards[0]["kind"], "race", "{hazards}");
    assert!(hazards[0].to_string().contains("own.rs.tera:4"), "{hazards}");
    assert_eq!(hazards[0]["slot"], "slot 0 of `L1_A`");

    // The other party is built-in code, which no file of the project holds.
    let (file, line) =
        hazards[0]["parties"][0]["source"].as_str().unwrap().rsplit_once(':').unwrap();
    let code = fs::read_to_string(file).unwrap();
    assert!(code.lines().nth(line.parse::<usize>().unwrap() - 1).unwrap().contains("core.load("));
}

#[test]
fn a_deadlock_names_the_rings_that_are_waited_for() {
    let template = "fn prologue(core: &mut Core, _args: Args) {\n core.take(L1_A);\n}";
    with_template("prologue", template).refuses("run recipes/r.yaml", "slot 0 of `L1_A` is filled");
}

#[test]
fn a_template_that_reads_a_value_is_profiled_with_values() {
    let template = "fn prologue(core: &mut Core, args: Args) {
        let first = core.matrix(args.a, 0).block(0, 0, 1, 1);
        if core.read_global(first) > 1000.0 {
            core.barrier(Pipe::Scalar);
        }
    }";
    let time = |project: Project| {
        assert_eq!(project.json("run recipes/r.yaml --shape 64x48x100", 0)["verified"], true);
        project.json("profile recipes/r.yaml --shape 64x48x100", 0)["cold_us"].as_f64().unwrap()
    };
    let plain = Project::with(&[("recipes/r.yaml", "dtype: f16")]);
    assert!(time(with_template("prologue", template)) > time(plain));
}

fn checked(files: &[(&str, &str)], status: i32) -> Value {
    Project::with(files).json("check r.yaml", status)["recipes"][0].take()
}

#[test]
fn a_long_formula_needs_no_more_of_ub_than_a_short_one() {
    let ub = |terms: usize| {
        let formula = vec!["exp(x) * x"; terms].join(" + ");
        let recipe =
            format!("{{dtype: f16, tile: {{ub: 16x128}}, epilogue: [{{expr: '{formula}'}}]}}");
        checked(&[("r.yaml", &recipe)], 0)["buffers"]["ub"]["used"].as_u64().unwrap()
    };
    assert_eq!(ub(20), ub(3));
}

#[test]
fn a_preset_file_lends_its_keys_and_a_circle_of_them_is_refused() {
    let base = ("base/b.yaml", "{dtype: bf16, tile: {l1: 64x64x128}, buffering: triple}");
    let recipe = "{preset: base/b.yaml, buffering: {l1a: 1}}";
    let plain = "{dtype: bf16, tile: {l1: 64x64x128}, buffering: {l1a: 1, l1b: 3, l0: 3}}";
    assert_eq!(checked(&[("r.yaml", recipe), base], 0), checked(&[("r.yaml", plain)], 0));
    Project::with(&[("r.yaml", "preset: r.yaml")]).refuses("check r.yaml", "circle");
}

#[test]
fn every_preset_fits_every_chip_in_every_type_that_it_multiplies() {
    for soc in ["Ascend910A", "Ascend910B2", "Ascend950PR", "Ascend950DT"] {
        for dtype in ["f16", "bf16", "f32", "hf32", "i8", "i4", "f8e4m3", "f8e5m2"] {
            for preset in ["square", "skinny", "wide"] {
                let recipe = format!("{{soc: {soc}, dtype: {dtype}, preset: {preset}}}");
                match crate::support::try_kernel(&recipe) {
                    Ok(kernel) => drop(Case::of(kernel, &recipe, [34, 50, 66]).verify()),
                    Err(why) => assert!(why.to_string().contains("chips that have it"), "{why}"),
                }
            }
        }
    }
}

#[test]
fn a_recipe_for_several_chips_runs_on_each() {
    let chips = ["Ascend910A", "Ascend910B3", "Ascend950PR"];
    let case = Case::new(
        &format!("{{soc: {chips:?}, dtype: f16, epilogue: [bias, silu]}}"),
        [70, 300, 90],
    );
    for chip in chips {
        case.verify_on(&mut catlass_runtime::Device::new(chip).unwrap());
    }
}

#[test]
fn an_own_chip_sets_the_limits_and_a_broken_one_is_explained() {
    let with_chip = |keys: &str| {
        let chip = format!("{{name: Mine, extends: Ascend910B2, {keys}}}");
        Project::with(&[("r.yaml", "{soc: mine.yaml, dtype: f16}"), ("mine.yaml", &chip)])
    };
    let small = with_chip("bytes: {l1: 65536}, cube_cores: 3");
    assert_eq!(small.json("check r.yaml", 0)["recipes"][0]["buffers"]["l1"]["capacity"], 65536);
    assert_eq!(small.json("run r.yaml", 0)["verified"], true);

    for (keys, cause) in [
        ("cube_cores: 0", "cube_cores"),
        ("cube_core: 3", "cube_core"),
        ("bytes: {l1: plenty}", "plenty"),
        ("timing: {hbm_gb_s: -1}", "hbm_gb_s"),
        ("fixpipe_types: [f16]", "fixpipe_types"),
        ("mhz: [", "mine.yaml"),
    ] {
        with_chip(keys).refuses("check r.yaml", cause);
    }
}
