//! The generator in a `build.rs`. `examples/` and `tests/kernels` are crates that use one, and
//! `cargo test --workspace` builds them.

use crate::support::Project;

#[test]
fn a_build_script_fails_with_the_diagnostics_of_the_command_line() {
    let project = Project::with(&[("bad.yaml", "dtype: f16\nbuffering: 9")]);
    let builder = catlass_gen::Builder::new().recipes(project.path("bad.yaml"));
    let error = builder.out_dir(project.path("out")).generate().unwrap_err();
    let printed = project.run(&format!("check {}", project.path("bad.yaml").display())).stderr;
    assert_eq!(format!("{error:?}").trim(), printed.trim());
    assert!(!project.path("out").exists());
}
