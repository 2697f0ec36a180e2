//! Convolutions in groups, and filters in Fractal_Z. The Python tests hold groups against NumPy.

use serde_json::json;

use crate::support::{Project, cases, random, try_kernel};

#[test]
fn random_recipes_are_verified_in_groups() {
    let mut left = cases().unwrap_or(25);
    for seed in 0.. {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut recipe = random::recipe(&mut random);
        recipe["groups"] = json!("channels");
        if recipe["op"] != "conv2d" || try_kernel(&recipe.to_string()).is_err() {
            continue;
        }
        let project = Project::with(&[("r.yaml", &recipe.to_string())]);
        let (groups, [channels, filters]) =
            (random.usize(2..=5), [(); 2].map(|()| random.usize(1..=20)));
        let run = |channels: usize, filters: usize| {
            let shape =
                format!("--shape 2x{}x5x9 --filter {}x3x2", groups * channels, groups * filters);
            project.run(&format!("run r.yaml {shape} --padding 1 --groups {groups}"))
        };
        let mut outcome = run(channels, filters);
        if outcome.stderr.contains("a group has a multiple of") {
            outcome = run(64, 32);
        }
        assert_eq!(outcome.status, 0, "seed {seed}, {recipe}: {}", outcome.stderr);
        left -= 1;
        if left == 0 {
            break;
        }
    }
}

#[test]
fn each_filter_reads_only_its_own_group() {
    let project =
        Project::with(&[("r.yaml", "{op: conv2d, dtype: f16, layout: nhwc, groups: channels}")]);
    project.write_npy("a.npy", &[1, 2, 1, 2], &[1.0, 2.0, f64::INFINITY, 4.0]);
    project.write_npy("b.npy", &[4, 1, 1, 2], &[1.0, 1.0, 3.0, -1.0, 1.0, 0.0, -1.0, 1.0]);
    project.json("run r.yaml --input a=a.npy b=b.npy --groups 2 --output c.npy", 0);
    assert_eq!(project.read_npy("c.npy"), [3.0, 1.0, f64::INFINITY, f64::NEG_INFINITY]);
}

#[test]
fn groups_with_fractal_z_are_tuned_and_exported() {
    let recipe = "{op: conv2d, dtype: f16, layout: {a: nhwc, b: fractal_z, c: nhwc}, groups: channels, \
                  epilogue: [bias]}";
    let table = "shape,filter,padding,groups\n2x60x7x9,51x3x3,1,3\n";
    let project = Project::with(&[("r.yaml", recipe), ("shapes.csv", table)]);
    project.json("tune r.yaml --shapes shapes.csv --out tuned", 0);
    project.json("run r.yaml --shape 2x60x7x9 --filter 51x3x3 --groups 3 --via ascendc", 0);
    project.json("export tuned --out board", 0);
    assert_eq!(project.run("simulate board -- shapes.csv").status, 0);
}

#[test]
fn what_cannot_be_meant_is_refused_with_its_cause() {
    for (keys, groups, why) in [
        ("layout: nhwc", "4", "`groups: channels`"),
        ("groups: channels", "8", "a multiple of 16 channels, not 8"),
        ("groups: channels", "7", "do not divide among 7 groups"),
        ("groups: channels", "32,32", "takes their number"),
        ("groups: 4", "4", "channels"),
        ("layout: fractal_z", "1", "only the filters"),
    ] {
        let project = Project::with(&[("r.yaml", &format!("{{op: conv2d, dtype: f16, {keys}}}"))]);
        project.refuses(&format!("run r.yaml --groups {groups}"), why);
    }
}
