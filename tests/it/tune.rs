//! `tune`: what it finds, and the recipes that it leaves.

use std::fs;

use serde_json::{Value, json};

use crate::support::Project;

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn resolved(project: &Project, shape: &Value) -> Value {
    let checked = project.json(&format!("check {}", shape["recipe"].as_str().unwrap()), 0);
    checked["recipes"][0]["resolved"].clone()
}

#[test]
fn the_written_recipe_has_the_promised_time_and_is_near_the_exhaustive_best() {
    let project =
        Project::with(&[("r.yaml", "{dtype: bf16, layout: {b: col_major}, epilogue: [bias]}")]);
    let problem = "--shape 32x128x1024 --cores 4";
    let shape = &project.json(&format!("tune r.yaml {problem}"), 0)["shapes"][0];
    let recipe = shape["recipe"].as_str().unwrap();
    let time = |recipe| {
        project.json(&format!("profile {recipe} {problem} --advice none"), 0)["time_us"].clone()
    };
    assert_eq!([&shape["time_us"], &shape["default_time_us"]], [&time(recipe), &time("r.yaml")]);
    assert!(number(&shape["time_us"]) < 0.8 * number(&shape["default_time_us"]));
    assert_eq!(project.json(&format!("run {recipe} --shape 32x128x1024"), 0)["verified"], true);

    let all = &project.json(&format!("tune r.yaml {problem} --exhaustive"), 0)["shapes"][0];
    assert!((1.0..1.02).contains(&(number(&shape["time_us"]) / number(&all["time_us"]))));
    assert!(all["candidates"].as_u64() > shape["candidates"].as_u64());
}

#[test]
fn keys_that_the_recipe_gives_stay_unless_they_are_freed() {
    let recipe =
        "{dtype: f16, tile: {l1: [128, 256, 128]}, buffering: {l1a: 1}, schedule: round_robin}";
    let project = Project::with(&[("r.yaml", recipe)]);
    let tuned = |free: &str| {
        let shown = project.json(&format!("tune r.yaml --shape 128x256x16384{free}"), 0);
        let keys = resolved(&project, &shown["shapes"][0]);
        json!([keys["tile"]["l1"], keys["buffering"]["l1a"], keys["schedule"]])
    };
    assert_eq!(tuned(""), json!([[128, 256, 128], 1, "round_robin"]));
    let freed = tuned(" --free schedule");
    assert!(
        freed[0] == json!([128, 256, 128]) && freed[1] == 1 && freed[2] != "round_robin",
        "{freed}"
    );
    assert_eq!(project.run("tune r.yaml --shape 1x1x1 --free dtype").status, 2);
}

#[test]
fn an_empty_search_space_names_the_key_to_blame() {
    for (keys, key) in [
        ("tile: {l1: [256, 256, 64]}, shuffle_k: true", "tile.l1"),
        ("tile: {l1_a_k: full}, schedule: static", "tile.l1_a_k"),
        ("buffering: {l0a: 8}, unit_flag: true", "buffering.l0a"),
    ] {
        let project = Project::with(&[("r.yaml", &format!("{{dtype: f16, {keys}}}"))]);
        project.refuses("tune r.yaml --shape 16x16x20000", &format!("use `--free {key}`"));
        project.json(&format!("tune r.yaml --shape 16x16x64 --free {key}"), 0);
    }
}

#[test]
fn other_operators_and_chips_are_tuned_and_verified_too() {
    for (recipe, problem) in [
        ("{op: conv2d, dtype: f16, epilogue: [relu]}", "1x16x12x12 --filter 24x3x3 --padding 1"),
        ("{op: grouped_gemm, dtype: f16, soc: Ascend950PR}", "40x64x128 --groups 30,0,10"),
        ("{dtype: {a: f16, b: i4}, quant: {group: 32}}", "4x64x128"),
        ("{dtype: i8, soc: Ascend910A}", "3x20x70x100"),
    ] {
        let project = Project::with(&[("r.yaml", recipe)]);
        let shape = &project.json(&format!("tune r.yaml --shape {problem}"), 0)["shapes"][0];
        assert!(number(&shape["time_us"]) <= number(&shape["default_time_us"]), "{recipe}");
        let run = project
            .json(&format!("run {} --shape {problem}", shape["recipe"].as_str().unwrap()), 0);
        assert_eq!(
            [&run["verified"], &run["time_us"]],
            [&json!(true), &shape["time_us"]],
            "{recipe}"
        );
    }
}

#[test]
fn a_tuned_recipe_finds_the_users_chip_and_template_from_its_own_folder() {
    let project = Project::with(&[
        ("in/r.yaml", "{dtype: f16, soc: board.yaml, mainloop: own.rs.tera}"),
        ("in/board.yaml", "{extends: Ascend910B2, cube_cores: 2}"),
        ("in/own.rs.tera", &fs::read_to_string("examples/templates/abba.rs.tera").unwrap()),
    ]);
    let shape = &project.json("tune in/r.yaml --shape 32x64x128 --out deep/er", 0)["shapes"][0];
    let recipe = shape["recipe"].as_str().unwrap();
    assert!(project.read(recipe).contains("../../in/own.rs.tera"));
    let shown = project.json(&format!("profile {recipe} --shape 32x64x128 --advice none"), 0);
    assert_eq!(
        (&shown["time_us"], shown["block_us"].as_array().unwrap().len()),
        (&shape["time_us"], 2)
    );
}

#[test]
fn only_its_own_untouched_recipes_are_replaced() {
    let project = Project::with(&[("tuned/gemm_16x16x16.yaml", "dtype: bf16")]);
    let path = || {
        project.json("tune --shape 16x16x16", 0)["shapes"][0]["recipe"].as_str().unwrap().to_owned()
    };
    let first = path();
    assert_eq!([first.as_str(), &path()], ["tuned/gemm_16x16x16_2.yaml"; 2]);

    let edited = project.read(&first).replace("priority: 110", "priority: 7");
    project.write(&first, &edited);
    project.refuses("tune --shape 16x16x16", "gemm_16x16x16_2.yaml has been edited");
    assert_eq!(
        [project.read("tuned/gemm_16x16x16.yaml"), project.read(&first)],
        ["dtype: bf16".into(), edited]
    );
}

#[test]
fn variants_cover_every_m_and_each_shape_routes_to_its_own() {
    let project = Project::with(&[
        ("s.csv", "n,k\n512,256\n64,512"),
        ("other/generic.yaml", "{dtype: f16, register: {prefer: [{m: [1, 100000]}]}}"),
    ]);
    let shown = project.json("tune --shapes s.csv --tokens 1,300 --variants 3", 0);
    let route = |shape: &str| {
        project.json(&format!("route tuned other --shape {shape}"), 0)["chosen"].clone()
    };
    for shape in shown["shapes"].as_array().unwrap() {
        let chosen =
            route(&format!("{}x{}x{}", shape["shape"][0], shape["shape"][1], shape["shape"][2]));
        assert_eq!(shape["recipe"], format!("tuned/{}.yaml", chosen.as_str().unwrap()));
        assert!(number(&shape["time_us"]) < 1.1 * number(&shape["best_time_us"]));
    }
    for m in [2, 16, 17, 37, 5000] {
        assert_ne!(route(&format!("{m}x64x512")), "generic");
    }
    assert_eq!(route("1x65x512"), "generic");

    let files = || fs::read_dir(project.path("tuned")).unwrap().count();
    assert!((2..=3).contains(&files()));
    let again = project.json("tune --shapes s.csv --tokens 2 --variants 1", 0);
    assert_eq!(files(), 1, "the earlier set is gone");
    assert_ne!(again["removed"], json!([]));
    project.json("tune --shapes s.csv --tokens 2 --variants 1 --soc 950PR", 0);
    project.json("tune --shape 1x64x64 --shape 2x32x64 --variants 1", 0);
    assert_eq!(files(), 3, "sets for other chips and layers stand side by side");
}

#[test]
fn the_reported_time_is_the_routed_one_or_a_note_says_why_not() {
    let project = Project::with(&[]);
    let shapes = "--shape 16x128x1024 --shape 32x16x128x1024";
    let tuned = project.json(&format!("tune {shapes}"), 0);
    let routed = project.json(&format!("compare tuned tuned {shapes}"), 0);
    for index in 0..2 {
        assert_eq!(tuned["shapes"][index]["time_us"], routed["shapes"][index]["new_us"]);
    }

    project.write("tuned/pushy.yaml", "{dtype: f16, register: {priority: 200}}");
    let said = project.run("tune --shape 16x16x16").stderr;
    assert!(said.contains("sends 16x16x16 to `pushy`"), "{said}");
}

#[cfg(unix)]
#[test]
fn an_interrupt_keeps_the_shapes_that_are_done() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    let project = Project::with(&[]);
    let mut command =
        project.command("tune --shape 16x16x16 --shape 4096x4096x4096 --exhaustive --json");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.next().unwrap().starts_with("[1/2] 16x16x16"));
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert!(said.any(|line| line.contains("1 of 2 shapes")));

    let output = child.wait_with_output().unwrap();
    let shown: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), &shown["files"]),
        (Some(1), &json!(["tuned/gemm_16x16x16.yaml"]))
    );
    project.json("check tuned", 0);
}

#[test]
fn exportable_winners_are_exported_as_they_are() {
    for (recipe, shape) in [
        ("{dtype: bf16, layout: {b: col_major}, epilogue: [bias, silu]}", "16x512x2048"),
        ("{dtype: f16, soc: Ascend950PR}", "64x128x8192"),
    ] {
        let project = Project::with(&[("r.yaml", recipe)]);
        project.json(&format!("tune r.yaml --shape {shape} --exportable"), 0);
        project.json("export tuned --to catlass --out board", 0);
        assert!(project.path(&format!("board/kernels/r_{shape}.cpp")).is_file(), "{recipe}");
    }

    let project = Project::with(&[
        ("conv.yaml", "{op: conv2d, dtype: f16}"),
        ("greedy.yaml", "{dtype: f16, schedule: greedy}"),
    ]);
    project.refuses("tune conv.yaml --shape 1x16x8x8 --exportable", "no policy makes this");
    project.refuses("tune greedy.yaml --shape 64x64x64 --exportable", "`--free schedule`");
}
