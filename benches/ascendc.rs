//! How long an Ascend C program takes on the host, beside the C++ compiler and beside the Rust kernel.
//!
//! `cargo bench -p catlass-benches --bench ascendc`

mod rounds;

use std::fs;
use std::process::Command;

use catlass_gen::tools::{RecipeSource, RunOptions, Session, SimulateOptions};

use crate::rounds::{ROUNDS, median, medians};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn main() {
    println!("medians of {ROUNDS} rounds");
    edit_to_verdict();
    large_product();
}

/// The peer only compiles the same file, with our headers precompiled and the launch taken out.
fn edit_to_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let source = fs::read_to_string(format!("{ROOT}/examples/ascendc/add.asc")).unwrap();
    let plain =
        source.replace("__global__ __vector__", "").replace("<<<CORES, nullptr, stream>>>", "");
    fs::write(path("plain.cpp"), plain).unwrap();
    fs::write(path("all.h"), "#include \"simulator/prelude.h\"").unwrap();
    let compiler = std::env::var("CXX").unwrap_or_else(|_| "clang++".into());
    let compile = |arguments: &str| {
        let mut command = Command::new(&compiler);
        command
            .args(["-std=gnu++17", "-O1", "-w", &format!("-I{ROOT}/ascendc/include")])
            .args(arguments.split(' '));
        assert!(command.current_dir(folder.path()).status().unwrap().success());
    };
    compile("-x c++-header all.h -o all.h.gch");

    let simulate = || {
        assert!(
            Session::new().simulate(&[path("add.asc")], &SimulateOptions::default()).unwrap().ok
        )
    };
    let edit = || {
        fs::write(path("add.asc"), format!("{source}auto edit = {}U;", fastrand::u64(..))).unwrap()
    };
    let [edited, cached, peer] = medians([
        Box::new(|| {
            edit();
            simulate();
        }),
        Box::new(simulate),
        Box::new(|| compile("-include all.h -c plain.cpp")),
    ]);
    println!(
        "add.asc: {edited:.2} s after an edit, {cached:.2} s unchanged; {compiler} -c alone {peer:.2} s"
    );
}

/// Each figure is the launch alone.
fn large_product() {
    let program = SimulateOptions { arguments: vec!["2048".into(); 3], ..Default::default() };
    let recipe =
        RunOptions { shape: Some([2048; 3].into()), no_verify: true, ..Default::default() };
    let (session, mut times) = (Session::new(), [Vec::new(), Vec::new()]);
    for _ in 0..ROUNDS {
        let report =
            session.simulate(&[format!("{ROOT}/examples/ascendc/matmul.asc")], &program).unwrap();
        times[0].push(report.launches[0].host_seconds);
        times[1].push(
            session.run(RecipeSource::text("plain", "dtype: f16"), &recipe).unwrap().host_seconds,
        );
    }
    let [ours, rust] = times.map(median);
    println!("matmul.asc at 2048³: {ours:.3} s; the Rust kernel {rust:.3} s: {:.2}×", ours / rust);
}
