//! `generate` when it is killed, when its disk is full, and beside another run.

use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use crate::support::{Files, Project, files};

/// Two folders of recipes that share some names, and the output of each. That of `old` is in place.
fn project() -> (Project, [Files; 2]) {
    let project = Project::with(&[]);
    for index in 0..6 {
        project.write(&format!("old/r{index}.yaml"), "dtype: f16");
        project.write(&format!("new/r{}.yaml", index + 3), "dtype: f32");
    }
    let [new, old] = ["new", "old"].map(|recipes| {
        project.json(&format!("generate {recipes}"), 0);
        files(&project.path("generated"))
    });
    (project, [old, new])
}

/// No file may grow past a few KiB. The signal for that kills the program, unless it is ignored.
fn generate_with_little_room(project: &Project, setting: &str) -> Output {
    let script = format!("{setting}; ulimit -c 0; ulimit -f 8; exec \"$0\" generate new");
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &script, env!("CARGO_BIN_EXE_catlass-gen")])
        .current_dir(project.path(""))
        .output()
        .unwrap()
}

#[test]
fn a_full_disk_changes_nothing() {
    let (project, [old, _]) = project();
    let output = generate_with_little_room(&project, "trap '' XFSZ");
    assert_eq!(output.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("generated/src/r3/kernel.rs: "),
        "{output:?}"
    );
    assert!(files(&project.path("generated")) == old);
}

#[test]
fn a_run_that_is_killed_inside_a_file_changes_nothing_and_the_next_clears_up() {
    let (project, [old, _]) = project();
    assert_eq!(generate_with_little_room(&project, "true").status.code(), None);
    let found = files(&project.path("generated"));
    assert!(found.len() > old.len() && old.iter().all(|(name, bytes)| found[name] == *bytes));
    project.json("generate old", 0);
    assert!(files(&project.path("generated")) == old);
}

#[test]
fn a_run_that_is_killed_at_any_time_leaves_whole_files_and_the_next_repairs_the_folder() {
    let (project, [old, new]) = project();
    for delay_ms in (0..150).step_by(10) {
        let mut run = project.command("generate new").stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(delay_ms));
        run.kill().and_then(|()| run.wait()).unwrap();
        for (name, bytes) in files(&project.path("generated/src")) {
            let name = Path::new("src").join(name);
            assert!([&old, &new].iter().any(|whole| whole.get(&name) == Some(&bytes)), "{name:?}");
        }
        project.json("generate old", 0);
        assert!(files(&project.path("generated")) == old);
    }
}

#[test]
fn runs_at_once_take_turns() {
    let (project, outputs) = project();
    for _ in 0..5 {
        let start = |recipes| {
            project.command(&format!("generate {recipes}")).stdout(Stdio::null()).spawn().unwrap()
        };
        for mut run in ["new", "old", "new", "old"].map(start) {
            assert!(run.wait().unwrap().success());
        }
        assert!(outputs.contains(&files(&project.path("generated"))));
    }
}
