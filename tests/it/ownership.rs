//! A command replaces or removes only what it wrote itself and nobody has edited.

use std::fs;

use catlass_gen::{Builder, Error};
use serde_json::json;

use crate::support::{Project, files};

const EXPORT: &str = "export recipes --to catlass --out board";

fn after(command: &str) -> Project {
    let project =
        Project::with(&[("recipes/one.yaml", "dtype: f16"), ("recipes/two.yaml", "dtype: f32")]);
    project.json(command, 0);
    project
}

#[test]
fn edited_files_stop_a_command_until_it_is_forced() {
    let of_crate = ["generated/Cargo.toml", "generated/src/one/mod.rs", "generated/src/two/mod.rs"];
    let of_project = ["board/README.md", "board/recipes/one.yaml", "board/kernels/two.cpp"];
    for (command, edited) in [("generate", of_crate), (EXPORT, of_project)] {
        let project = after(command);
        project.append(edited[0], "# tweak");
        project.write(edited[1], format!("# A licence.\n{}", project.read(edited[1])));
        project.append(edited[2], "// tweak");
        fs::remove_file(project.path("recipes/two.yaml")).unwrap();
        project.stops(command, &[&edited[..], &["has been edited", "--force"]].concat());

        project.json(&format!("{command} --force"), 0);
        let fresh = Project::with(&[("recipes/one.yaml", "dtype: f16")]);
        fresh.json(command, 0);
        assert!(files(&project.path("")) == files(&fresh.path("")), "{command}");
    }
}

#[test]
fn what_git_and_editors_do_to_a_file_is_no_edit() {
    for (command, folder) in [("generate", "generated"), (EXPORT, "board")] {
        let project = after(command);
        for (index, (name, bytes)) in files(&project.path(folder)).into_iter().enumerate() {
            let text = String::from_utf8(bytes).unwrap();
            let saved = match index % 3 {
                0 => format!("\u{feff}{}", text.replace('\n', "\r\n")),
                1 => text + "\n",
                _ => text.trim_end().to_owned(),
            };
            project.write(&format!("{folder}/{}", name.display()), saved);
        }
        assert_eq!(project.json(command, 0)["changes"], json!([]));
        project.write("recipes/one.yaml", "dtype: bf16");
        fs::remove_file(project.path("recipes/two.yaml")).unwrap();
        project.json(command, 0);
    }
}

#[test]
fn a_deleted_file_or_a_stale_checksum_on_the_right_text_is_mended() {
    let project = after("generate");
    let (root, whole) = ("generated/src/lib.rs", files(&project.path("generated")));
    let merged = project.read(root).split_once('\n').unwrap().1.to_owned();
    project.json("generate recipes/one.yaml", 0);
    project.write(root, format!("{}\n{merged}", project.read(root).lines().next().unwrap()));
    fs::remove_file(project.path("generated/src/one/mod.rs")).unwrap();
    project.json("generate", 0);
    assert!(files(&project.path("generated")) == whole);
}

#[test]
fn a_copied_module_is_the_users_even_under_force() {
    let project = after("generate");
    project.copy(project.path("generated/src/one"), "generated/src/three");
    project.append("generated/src/three/kernel.rs", "// tweak");
    project.append("generated/src/lib.rs", "pub mod three;");
    let copy = files(&project.path("generated/src/three"));
    project.json("generate --force", 0);
    assert!(files(&project.path("generated/src/three")) == copy);

    project.write("recipes/three.yaml", "dtype: f16");
    project.stops("generate", &["three/kernel.rs was not written by `generate`"]);
}

#[test]
fn a_check_calls_an_edited_file_stale_and_the_builder_can_force() {
    let project = after("generate --crate-name mine");
    let manifest = project.path("generated/Cargo.toml");
    project.append("generated/Cargo.toml", "serde = \"1\"");
    project.stops("generate --check", &["out of date", "Cargo.toml has been edited", "--force"]);

    let builder =
        Builder::new().recipes(project.path("recipes")).out_dir(project.path("generated"));
    assert_eq!(builder.check().unwrap().edited(), std::slice::from_ref(&manifest));
    assert!(matches!(builder.generate(), Err(Error::ForeignFile { path, .. }) if path == manifest));
    builder.force(true).generate().unwrap();
    let text = project.read("generated/Cargo.toml");
    assert!(text.contains("name = \"mine\"") && !text.contains("serde"), "{text}");
}

#[cfg(unix)]
#[test]
fn nothing_is_written_or_removed_through_a_link() {
    let project = after("generate");
    for (module, kept) in [("one", "first.rs"), ("two", "second.rs")] {
        let kernel = project.path(&format!("generated/src/{module}/kernel.rs"));
        fs::rename(&kernel, project.path(kept)).unwrap();
        std::os::unix::fs::symlink(project.path(kept), kernel).unwrap();
    }
    fs::hard_link(project.path("generated/src/one/register.rs"), project.path("third.rs")).unwrap();
    project.json("generate --check", 0);

    let read =
        || ["first.rs", "generated/src/two/kernel.rs", "third.rs"].map(|it| project.read(it));
    let before = read();
    project.write("recipes/one.yaml", "dtype: bf16");
    project.stops("generate recipes/one.yaml", &["one/kernel.rs is a link"]);
    project.json("generate recipes/one.yaml --force", 0);
    assert_eq!(read(), before);
}

#[test]
fn export_never_replaces_or_removes_its_input() {
    let project = after(EXPORT);
    let again = "export board/recipes --to catlass --out ./gone/../board --nearest --force";
    assert_eq!(project.json(again, 0)["changes"], json!([]));

    let recipe = "board/recipes/one.yaml";
    let edit = |old, new| project.write(recipe, project.read(recipe).replace(old, new));
    edit("offset: 3", "offset: 5");
    let edited = project.read(recipe);
    assert_eq!(project.json(again, 0)["changes"][0]["path"], "./gone/../board/kernels/one.cpp");
    assert_eq!(project.read(recipe), edited);
    edit("round_robin", "greedy");
    project.stops(again, &["one.yaml is an input"]);

    project.write("child.yaml", "{name: child, preset: board/recipes/two.yaml}");
    project.json("export child.yaml --to catlass --out board --force", 0);
    assert!(project.path("board/recipes/two.yaml").exists() && !project.path(recipe).exists());
}

#[test]
fn calibrate_replaces_only_its_own_unedited_file() {
    let project = after(EXPORT);
    project.measure("recipes/one.yaml");
    let calibrate = |out: &str| format!("calibrate m.csv --out {out}");
    project.json(&calibrate("chip.yaml"), 0);
    project.write("m.csv", project.read("m.csv").replace(",4.", ",5."));
    let first = project.read("chip.yaml");
    project.json(&calibrate("chip.yaml"), 0);
    assert_ne!(project.read("chip.yaml"), first);

    project.write("copy.yaml", first);
    project.append("chip.yaml", "cube_cores: 8");
    for file in ["chip.yaml", "copy.yaml", "board/recipes/one.yaml", "recipes/two.yaml"] {
        project.stops(&calibrate(file), &[file, "--force"]);
    }
    project.json(&calibrate("chip.yaml --force"), 0);
    assert!(!project.read("chip.yaml").contains("cube_cores"));
}

#[test]
fn a_starter_is_replaced_only_under_force() {
    let project = Project::with(&[("chip.yaml", "extends: Ascend910B2")]);
    project.json("new first", 0);
    let starter = project.read("recipes/first.yaml");
    project.append("recipes/first.yaml", "# tweak");
    project.stops("new first", &["recipes/first.yaml", "--force"]);
    project.stops("new chip.yaml --soc ./chip.yaml --force", &["is the input"]);
    project.json("new first --force", 0);
    assert_eq!(project.read("recipes/first.yaml"), starter);
}
