//! Which earlier results `tune` replaces, and which it leaves.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{Project, files};

/// With the policy given, a search is over at once.
const POLICY: &str = "tile: {l1: [32, 32, 64], l0: [32, 32, 64]}, buffering: double, prologue: [], \
    mainloop: pipelined, unit_flag: false, shuffle_k: false, schedule: round_robin, swizzle: none";

fn project(recipes: &[(&str, &str)]) -> Project {
    let project = Project::with(&[("chip.yaml", "{extends: Ascend910B2, cube_cores: 2}")]);
    for (name, keys) in recipes {
        project.write(&format!("{name}.yaml"), format!("{{{keys}, {POLICY}}}"));
    }
    project
}

fn tune(project: &Project, arguments: &str) -> String {
    project.json(&format!("tune {arguments}"), 0)["files"][0].as_str().unwrap().to_owned()
}

#[test]
fn each_problem_keeps_its_own_result() {
    let long = |end| format!("name: {}{end}, dtype: f16", "projection_".repeat(4));
    let project = project(&[
        ("plain", "name: r, dtype: f16"),
        ("wide", "name: r, dtype: f32"),
        ("turned", "name: r, dtype: f16, layout: {b: col_major}"),
        ("relu", "name: r, dtype: f16, epilogue: [relu]"),
        ("moe", "name: r, op: grouped_gemm, dtype: f16"),
        ("conv", "op: conv2d, dtype: f16"),
        ("up", &long("up")),
        ("down", &long("down")),
    ]);
    let products = [
        "plain.yaml",
        "plain.yaml --pitch a=48",
        "plain.yaml --cores 3",
        "plain.yaml --cache warm",
        "plain.yaml --soc 910B4",
        "plain.yaml --soc chip.yaml",
        "wide.yaml",
        "turned.yaml",
        "relu.yaml",
        "moe.yaml --groups 6,10",
        "moe.yaml --groups 10,6",
        "up.yaml",
        "down.yaml",
    ];
    let details =
        ["--filter 16x3x3", "--filter 16x1x9", "--stride 2", "--padding 1", "--dilation 2"];
    let mut runs = products.map(|recipe| format!("{recipe} --shape 16x16x16")).to_vec();
    runs.extend(details.map(|detail| format!("conv.yaml --shape 1x16x9x9 {detail}")));

    let paths = Vec::from_iter(runs.iter().map(|run| tune(&project, run)));
    assert_eq!(BTreeSet::from_iter(&paths).len(), runs.len());
    project.json("check tuned", 0);
    let before = files(&project.path("tuned"));
    assert_eq!(tune(&project, &runs[3]), paths[3]);
    assert!(files(&project.path("tuned")) == before);
    assert_eq!(tune(&project, &format!("{} --stride 1x1 --cores 24", runs[16])), paths[16]);
}

#[test]
fn tuning_one_shape_again_leaves_the_others_of_its_run() {
    let project = project(&[("r", "dtype: f16")]);
    let both = project.json("tune r.yaml --shape 16x16x16 --shape 16x32x16", 0);
    let other = both["shapes"][1]["recipe"].as_str().unwrap();
    let before = project.read(other);
    assert_eq!(tune(&project, "r.yaml --shape 16x16x16"), both["shapes"][0]["recipe"]);
    assert_eq!(project.read(other), before);

    let twins = tune(&project, "r.yaml --shape 32x32x32 --shape 2x32x32x32");
    assert_ne!(tune(&project, "r.yaml --shape 32x32x32"), twins);
    assert!(project.read(&twins).contains("# 2x32x32x32: "));
}

#[test]
fn an_edited_result_stops_the_search_before_it_starts() {
    for (first, again) in [("", ""), (" --variants 1", " --variants 1 --free tile")] {
        let (project, shapes) =
            (project(&[("r", "dtype: f16")]), "r.yaml --shape 1x16x16 --shape 64x16x16");
        let path = tune(&project, &format!("{shapes}{first}"));
        project.append(&path, "# tweak");
        let again = format!("tune {shapes}{again}");
        project.stops(&again, &[&path, "--force"]);
        assert!(!project.run(&again).stderr.contains("[1/2]"));

        let forced = project.json(&format!("{again} --force"), 0);
        let left = files(&project.path("tuned"));
        assert_eq!(left.len(), forced["files"].as_array().unwrap().len());
        assert!(left.values().all(|bytes| !bytes.ends_with(b"# tweak\n")));
    }
}

#[test]
fn a_set_leaves_other_sets_copies_and_inputs() {
    let project = project(&[("r", "dtype: f16")]);
    let set = "r.yaml --shape 16x16x16 --variants 1 --force";
    let (cold, warm) = (tune(&project, set), tune(&project, &format!("{set} --cache warm")));
    assert_ne!(cold, warm);
    std::fs::rename(project.path(&cold), project.path("tuned/mine.yaml")).unwrap();
    project.write("r.yaml", format!("{{name: r, preset: {warm}}}"));
    let before = files(&project.path("tuned"));
    for cache in ["cold", "warm"] {
        assert_eq!(project.json(&format!("tune {set} --cache {cache}"), 0)["removed"], json!([]));
    }
    let now = files(&project.path("tuned"));
    assert!(now.len() == 4 && before.iter().all(|(name, bytes)| now[name] == *bytes));
    project.json("check tuned", 0);
}
