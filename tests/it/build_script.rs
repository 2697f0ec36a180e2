//! Generated code as a user's compiler sees it. `examples/` has the crates that use `build.rs`;
//! `cargo test --workspace` builds and runs them.

use std::path::Path;
use std::process::Command;

use crate::support::{Project, random, try_kernel};

const HOSTILE: &str = r#"
name: '"); panic!(); /* {{ x }} \'
dtype: f16
epilogue: [{scale: 3.14159}, {clamp: [-.inf, 1e30]}]
register: {library: "\" } */", priority: -5, prefer: [{m: 1}, {n: [0, 9], k: [4, 4]}]}
"#;

#[test]
fn any_accepted_recipe_compiles_without_a_warning_from_clippy() {
    let project =
        Project::with(&[("recipes/hostile.yaml", HOSTILE), ("recipes/gen.yaml", "dtype: f32")]);
    for seed in 0..150 {
        let recipe = random::recipe(&mut fastrand::Rng::with_seed(seed)).to_string();
        if try_kernel(&recipe).is_ok() {
            project.write(&format!("recipes/{seed}.yaml"), recipe);
        }
    }
    project.json("generate", 0);

    // The workspace's lock file names versions that are already downloaded.
    std::fs::copy("Cargo.lock", project.path("generated/Cargo.lock")).unwrap();
    let clippy = Command::new(env!("CARGO"))
        .args(["clippy", "--offline", "--quiet", "--", "-D", "warnings", "-D", "missing_docs"])
        .current_dir(project.path("generated"))
        .env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("generated"))
        .output()
        .unwrap();
    assert!(clippy.status.success(), "{}", String::from_utf8_lossy(&clippy.stderr));
}

#[test]
fn a_build_script_fails_with_the_diagnostics_of_the_command_line() {
    let project = Project::with(&[("bad.yaml", "dtype: f16\nbuffering: 9")]);
    let builder = catlass_gen::Builder::new().recipes(project.path("bad.yaml"));
    let error = builder.out_dir(project.path("out")).generate().unwrap_err();
    let printed = project.run(&format!("check {}", project.path("bad.yaml").display())).stderr;
    assert_eq!(format!("{error:?}").trim(), printed.trim());
    assert!(!project.path("out").exists());
}
