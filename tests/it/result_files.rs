//! A result file that the user names is replaced, unless the command reads it or writes it twice.

use crate::support::Project;

const PROFILE: &str = "profile r.json --advice none --shapes out/OpBasicInfo.csv --soc chip.json";

fn project() -> Project {
    Project::with(&[
        ("r.json", r#"{"preset": "./base.json"}"#),
        ("base.json", r#"{"dtype": "f16"}"#),
        ("chip.json", r#"{"extends": "Ascend910B2"}"#),
        ("out/OpBasicInfo.csv", "shape\n16x16x16\n"),
        ("old.json", "an earlier trace"),
    ])
}

#[test]
fn profile_replaces_any_file_but_an_input() {
    let project = project();
    for output in ["--trace r.json", "--trace no/../base.json", "--trace ./chip.json", "--csv out"]
    {
        project.stops(&format!("{PROFILE} --html page.html {output}"), &["is the input"]);
    }
    project.json(&format!("{PROFILE} --trace old.json"), 0);
    assert!(project.read("old.json").contains("traceEvents"));
}

#[cfg(unix)]
#[test]
fn links_hide_neither_an_input_nor_another_output() {
    use std::os::unix::fs::symlink;

    let project = project();
    let template = "own/mainloop/pipelined.rs.tera";
    project.write(template, std::fs::read("templates/mainloop/pipelined.rs.tera").unwrap());
    symlink(".", project.path("here")).unwrap();
    symlink(template, project.path("soft.json")).unwrap();
    symlink("old.json", project.path("twin.html")).unwrap();
    std::fs::hard_link(project.path("r.json"), project.path("hard.json")).unwrap();
    for trace in ["here/r.json", "soft.json", "hard.json"] {
        project.refuses(&format!("{PROFILE} --templates own --trace {trace}"), "is the input");
    }
    project.refuses(&format!("{PROFILE} --html twin.html --trace old.json"), "would both write");
}

#[test]
fn calibrate_replaces_nothing_that_any_row_reads() {
    let project = Project::with(&[
        ("first.yaml", "{preset: ./base.yaml}"),
        ("base.yaml", "dtype: f16"),
        ("last.yaml", "dtype: f32"),
        ("chip.yaml", "extends: Ascend910B2"),
        ("m.svg", "recipe,shape,soc,time_us\nfirst,16x16x16,chip.yaml,4\nlast,16x16x16,,4\n"),
    ]);
    for output in ["first.yaml", "base.yaml", "chip.yaml", "new.yaml --plot m.svg"] {
        project.stops(&format!("calibrate m.svg --force --out {output}"), &["is the input"]);
    }
}
