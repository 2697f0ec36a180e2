//! What users have stored in a released format still opens whole, and means what it did.

use std::fs;

use catlass_runtime::boost_comm::{Kernel, LinkType, Topology};
use catlass_runtime::{DType, Device, Registry, Soc};

use crate::compiled::problem_for;
use crate::support::{Case, Project};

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

#[test]
fn a_stored_crate_can_be_generated_again() {
    let project = Project::with(&[]);
    for file in ["Cargo.toml", "src/lib.rs", "src/own/mod.rs", "src/own/kernel.rs"] {
        project.write(file, fs::read(format!("{STORED}/generated/{file}")).unwrap());
    }
    let builder = catlass_gen::Builder::new().recipes(format!("{STORED}/recipes/minimal.yaml"));
    builder.out_dir(project.path("")).generate().unwrap();
    assert!(
        project.read("Cargo.toml").contains("format1-kernels") && !project.path("src/own").exists()
    );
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
