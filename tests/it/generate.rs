//! What `generate` does to a folder, and what it never does.

use std::fs;

use serde_json::json;

use crate::support::Project;

fn generated() -> Project {
    let project =
        Project::with(&[("recipes/one.yaml", "dtype: f16"), ("recipes/two.yaml", "dtype: f32")]);
    project.json("generate", 0);
    project
}

#[test]
fn output_is_deterministic_and_written_only_where_it_changed() {
    let (project, twin) = (generated(), generated());
    let kernel = "generated/src/two/kernel.rs";
    assert_eq!(project.read(kernel), twin.read(kernel));

    let modified = || fs::metadata(project.path(kernel)).unwrap().modified().unwrap();
    let before = modified();
    project.write("recipes/one.yaml", "dtype: f16\nswizzle: none");
    project.refuses("generate --check", "out of date");
    let changes = json!([{"path": "generated/src/one/tiling.rs", "change": "updated"}]);
    assert_eq!(project.json("generate", 0)["changes"], changes);
    assert_eq!(modified(), before);
}

#[test]
fn line_ends_that_git_converted_are_not_stale() {
    let project = generated();
    project
        .write("generated/src/lib.rs", project.read("generated/src/lib.rs").replace('\n', "\r\n"));
    assert_eq!(project.json("generate --check", 0)["changes"], json!([]));
}

#[test]
fn a_rejected_recipe_leaves_the_old_output_whole() {
    let project = generated();
    let before = project.read("generated/src/one/kernel.rs");
    project.write("recipes/one.yaml", "dtype: bf16");
    project.write("recipes/two.yaml", "dtype: f17");
    project.refuses("generate", "E005");
    assert_eq!(project.read("generated/src/one/kernel.rs"), before);
    assert!(project.path("generated/src/two/kernel.rs").exists());
}

#[test]
fn only_the_generators_own_files_are_deleted_or_replaced() {
    let project = generated();
    project.write("generated/src/two/notes.rs", "// mine");
    let copies = ["one/mine.rs", "backup/kernel.rs"].map(|name| format!("generated/src/{name}"));
    copies.iter().for_each(|copy| project.write(copy, project.read("generated/src/one/kernel.rs")));
    fs::remove_file(project.path("recipes/two.yaml")).unwrap();
    project.json("generate", 0);
    assert!(!project.path("generated/src/two/kernel.rs").exists());
    assert!(copies.iter().all(|copy| project.path(copy).exists()));
    assert_eq!(project.read("generated/src/two/notes.rs"), "// mine");

    project.write("generated/src/lib.rs", "// mine");
    project.refuses("generate", "lacks the catlass-gen banner");
    assert_eq!(project.read("generated/src/lib.rs"), "// mine");
}

#[test]
fn two_recipes_cannot_become_one_module() {
    let project = generated();
    project.write("recipes/three.yaml", "name: One\ndtype: f16");
    project.refuses("generate", "is also named `one`");
}

#[test]
fn the_runtime_and_the_crate_name_are_kept_by_later_runs() {
    let project = generated();
    project.json("generate --runtime https://example.com/runtime.git --crate-name mine", 0);
    project.json("generate --check", 0);
    let manifest = project.read("generated/Cargo.toml");
    assert!(manifest.contains(r#"name = "mine""#));
    assert!(manifest.contains(r#"{ git = "https://example.com/runtime.git" }"#));
}
