//! What users have stored in a released format still opens whole, and means what it did.

use std::fs;

use catlass_runtime::boost_comm::{Kernel, LinkType, Topology};
use catlass_runtime::{DType, Device, Registry, Soc};
use serde_json::{Value, json};

use crate::compiled::problem_for;
use crate::support::{Case, Project, files};

const STORED: &str = "tests/format1";

fn soc(file: &str) -> Soc {
    Soc::from_file(format!("{STORED}/{file}")).unwrap()
}

#[test]
fn stored_recipes_and_their_stored_crate_are_right() {
    use format1_kernels::*;
    let loaded = catlass_gen::load(format!("{STORED}/recipes")).unwrap();
    let compiled = [
        conv::register::gemm(),
        experts::register::gemm(),
        minimal::register::gemm(),
        own::register::gemm(),
        policy::register::gemm(),
        steps::register::gemm(),
    ];
    assert_eq!(compiled.len(), loaded.iter().count());
    for compiled in compiled {
        let recipe =
            fs::read_to_string(format!("{STORED}/recipes/{}.yaml", compiled.name())).unwrap();
        for kernel in [loaded.get(compiled.name()).unwrap(), &compiled] {
            let case = Case::of(kernel.clone(), &recipe, problem_for(&recipe, [150, 272, 330]));
            case.verify_on(&mut Device::with_soc(soc("chip.yaml")));
        }
    }

    let (mut stored, mut fresh) = (Registry::new(), Registry::new());
    register_all(&mut stored).unwrap();
    loaded.register(&mut fresh).unwrap();
    for registry in [stored, fresh] {
        let policy = registry.descriptors().into_iter().find(|it| it.name == "policy").unwrap();
        assert_eq!((&*policy.library, &*policy.version, policy.priority), ("stored", "2.1.0", 70));
    }
}

/// A project with a copy of a stored folder, and the recipe `minimal`.
fn with_stored(folder: &str) -> Project {
    let project = Project::with(&[]);
    project.copy(format!("{STORED}/{folder}"), folder);
    project.write("minimal.yaml", fs::read(format!("{STORED}/recipes/minimal.yaml")).unwrap());
    project
}

/// The text of each backup that a command's JSON lists.
fn backups(project: &Project, shown: &Value) -> Vec<String> {
    let paths = shown["backups"].as_array().unwrap();
    paths.iter().map(|path| project.read(path.as_str().unwrap())).collect()
}

#[test]
fn a_stored_crate_is_generated_again_with_nothing_lost() {
    let project = with_stored("generated");
    project.copy(project.path("generated/src/own"), "generated/src/mine");
    let edits = ["src/lib.rs", "src/minimal/kernel.rs", "src/own/tiling.rs"]
        .map(|file| project.append(&format!("generated/{file}"), "pub mod mine;"));
    project.stops("generate minimal.yaml --check", &["out of date"]);

    let kept = backups(&project, &project.json("generate minimal.yaml", 0));
    assert!(edits.iter().all(|edit| kept.contains(edit)));
    assert!(
        !kept.contains(&fs::read_to_string(format!("{STORED}/generated/rustfmt.toml")).unwrap())
    );
    assert!(project.read("generated/Cargo.toml").contains("format1-kernels"));
    assert!(!project.path("generated/src/steps").exists());
    assert_eq!(files(&project.path("generated/src/mine")).len(), 4);
    project.json("generate minimal.yaml --check", 0);

    // A teammate with the earlier release has generated it once more.
    project.copy(format!("{STORED}/generated"), "generated");
    project.refuses("generate minimal.yaml --check", "out of date");
    assert!(project.run("generate minimal.yaml").stderr.contains("generated/.catlass-gen-backup"));
    assert_eq!(project.read("generated/.catlass-gen-backup/src/lib.rs"), edits[0]);
}

#[test]
fn a_stored_project_is_exported_again_with_nothing_lost() {
    let project = with_stored("exported");
    let export =
        |recipes| project.json(&format!("export {recipes} --to catlass --out exported"), 0);
    let edit = project.append("exported/CMakeLists.txt", "# tweak");
    assert!(backups(&project, &export("exported/recipes")).contains(&edit));

    let edit = project.append("exported/recipes/minimal.yaml", "# tweak");
    project.write("exported/recipes/copy.yaml", &edit);
    project.write("other.yaml", "dtype: f32");
    assert_eq!(backups(&project, &export("other.yaml")), [edit]);
    assert_eq!(files(&project.path("exported/recipes")).len(), 2);
}

#[test]
fn stored_tuned_recipes_give_way_to_results_for_the_same_problems() {
    let project = with_stored("tuned");
    let tune = |arguments| project.json(&format!("tune minimal.yaml --shape {arguments}"), 0);
    let (single, of_set) = ("tuned/minimal_16x16x16.yaml", "tuned/minimal_128x256x256.yaml");
    let stored = [single, of_set].map(|file| project.read(file));
    project.write("minimal.yaml", "{dtype: f16, layout: {b: col_major}}");
    assert_eq!(tune("16x16x16")["files"], json!(["tuned/minimal_16x16x16_2.yaml"]));

    project.write("minimal.yaml", "{dtype: f16, tile: {l1: [16, 32, 64]}}");
    let shown = [tune("16x16x16"), tune("16x32x16 --variants 1")];
    assert_eq!([&shown[0]["files"], &shown[1]["removed"]], [&json!([single]), &json!([of_set])]);
    assert_eq!(shown.map(|shown| backups(&project, &shown).concat()), stored);
    assert_eq!(project.json("check tuned", 0)["recipes"].as_array().unwrap().len(), 3);

    let project = with_stored("tuned");
    let edit = project.append(single, "# tweak");
    project.json("tune minimal.yaml --shape 16x16x16", 0);
    assert_eq!(project.read(single), edit);
}

#[test]
fn a_stored_fit_is_fitted_again_with_nothing_lost() {
    let project = Project::with(&[("r.yaml", "dtype: f16")]);
    project.measure("r.yaml");
    project.write("calibrated.yaml", fs::read(format!("{STORED}/calibrated.yaml")).unwrap());
    let edit = project.append("calibrated.yaml", "cube_cores: 8");
    assert_eq!(
        backups(&project, &project.json("calibrate m.csv --out calibrated.yaml", 0)),
        [edit]
    );
    assert!(soc("calibrated.yaml").calibration().is_some());
}

#[test]
fn stored_chips_and_clusters_keep_their_figures() {
    let (chip, board) = (soc("chip.yaml"), soc("board.yaml"));
    assert_eq!((chip.name(), chip.cube_cores(), chip.l2_bytes()), ("StoredChip", 24, 192 << 20));
    assert_eq!((board.name(), board.cube_cores(), board.calibration()), ("StoredBoard", 20, None));
    assert!(chip.peak_tflops(DType::I4).is_some() && board.peak_tflops(DType::I4).is_none());

    let cluster = Topology::discover(format!("{STORED}/cluster.yaml")).unwrap();
    let path = cluster.shortest_path(0, 6).unwrap();
    assert_eq!(path.link_types(), [LinkType::Hccs, LinkType::Roce, LinkType::Pcie]);
    assert_eq!((cluster.links().len(), path.gb_s, path.latency_us), (8, 12.5, 18.0));
}
