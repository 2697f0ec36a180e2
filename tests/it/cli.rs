//! The command line's contract: exit statuses, JSON, and messages for bad input.

use serde_json::json;

use crate::support::Project;

fn project() -> Project {
    Project::with(&[
        ("recipes/plain.yaml", "dtype: f16"),
        (
            "recipes/decode.yaml",
            "dtype: f16\ntile: {l1: 16x256x256}\nregister: {prefer: [{m: [1, 64]}]}",
        ),
        ("broken.yaml", "dtype: f16\ntile:\n  l0: [128, 256, 24]\n"),
    ])
}

#[test]
fn a_starter_recipe_passes_every_command_and_is_never_overwritten() {
    let project = Project::with(&[]);
    project.json("new first", 0);
    for command in ["check", "test", "generate", "generate --check", "route --shape 5x6x7"] {
        assert_eq!(project.json(command, 0)["ok"], true);
    }
    let run = project.json("run recipes/first.yaml --shape 33x47x129 --threads 1", 0);
    assert_eq!((&run["verified"], &run["hazards"]), (&json!(true), &json!([])));
    project.refuses("new first", "already exists");
}

#[test]
fn the_resolved_recipe_reads_back_as_itself() {
    let recipe = "{name: 'a: b', dtype: {a: bf16, c: f32}, epilogue: [bias, {clamp: [0.1, .inf]}]}";
    let project = Project::with(&[("r.yaml", recipe)]);
    let resolved = project.run("check r.yaml").stdout;
    project.write("r.yaml", &resolved);
    assert_eq!(project.run("check r.yaml").stdout, resolved);
}

#[test]
fn a_rejected_recipe_gives_its_json_in_every_command() {
    for command in
        ["check", "generate", "run", "test", "profile --shape 1x1x1", "route --shape 1x1x1"]
    {
        let recipe = &project().json(&format!("{command} broken.yaml"), 1)["recipes"][0];
        let diagnostic = &recipe["diagnostics"][0];
        assert_eq!(
            (&recipe["ok"], &diagnostic["code"], &diagnostic["line"]),
            (&json!(false), &json!("E101"), &json!(3))
        );
    }
}

#[test]
fn wrong_usage_exits_with_two() {
    for arguments in
        ["frobnicate", "run", "profile recipes/plain.yaml", "run recipes/plain.yaml --shape 12x"]
    {
        assert_eq!(project().run(arguments).status, 2, "{arguments}");
    }
}

#[test]
fn bad_input_exits_with_one_and_names_its_cause() {
    let project = project();
    for (arguments, why) in [
        ("check nowhere.yaml", "cannot read the recipe"),
        ("check --soc Ascend910B7", "unknown SoC"),
        ("run recipes", "takes one recipe"),
        ("run recipes/plain.yaml --shape 200000x200000x16", "out of device memory"),
        ("run recipes/plain.yaml --shape 99999999999999999999x2x2", "overflows 64 bits"),
        ("run recipes/plain.yaml --shape 4x4x8 --pitch a=7", "less than the 8 elements"),
        ("run recipes/plain.yaml --set alpha=2", "does not take"),
        ("run recipes/plain.yaml --output c.txt", "must end in .npy or .safetensors"),
        ("profile recipes/plain.yaml --shape 1x1x1 --cores 25", "1 to 24 cube cores"),
        ("route --shape 1x1x1 --backend catlas", "did you mean `catlass`?"),
    ] {
        project.refuses(arguments, why);
    }
}

#[test]
fn a_problem_too_large_for_the_host_is_refused_before_it_is_allocated() {
    let project = project();
    project.write("roomy.yaml", "name: Roomy\nextends: 910B2\nbytes: {hbm: 4000000000000}");
    project.refuses(
        "run recipes/plain.yaml --soc roomy.yaml --shape 1200000x1200000x16",
        "host's memory",
    );
}

#[test]
fn route_follows_the_preferred_range_and_says_why() {
    let project = project();
    assert_eq!(project.json("route --shape 64x4096x4096", 0)["chosen"], "decode");
    let route = project.json("route --shape 65x4096x4096", 0);
    assert_eq!(route["chosen"], "plain");
    assert_eq!(route["candidates"][1]["outranked"], "the shape is outside its preferred range");

    let route = project.json("route --shape 8x8x8 --dtype f32", 1);
    assert_eq!(route["chosen"], json!(null));
    assert_eq!(route["candidates"][0]["rejected"], "it takes A as f16, not f32");
}

#[test]
fn a_seed_fixes_the_inputs_on_any_number_of_threads() {
    let project = project();
    let output = |options: &str| {
        project.json(
            &format!("run recipes/plain.yaml --shape 300x300x70 --output c.npy {options}"),
            0,
        );
        std::fs::read(project.path("c.npy")).unwrap()
    };
    assert!(output("--seed 1 --threads 1") == output("--seed 1 --threads 3"));
    assert!(output("--seed 1") != output("--seed 2"));
}

#[test]
fn socs_schema_and_completions_describe_the_tool() {
    let project = project();
    let socs = project.json("socs", 0);
    let b4 = socs["socs"].as_array().unwrap().iter().find(|soc| soc["name"] == "Ascend910B4");
    assert_eq!(b4.unwrap()["bytes"]["l2"], 96 << 20);
    assert_eq!(project.json("schema", 0)["title"], "catlass-gen recipe");
    assert!(project.run("completions bash").stdout.contains("--no-verify"));
}
