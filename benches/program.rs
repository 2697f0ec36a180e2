//! Times whole `catlass-gen` commands. Cargo does not build that binary for a benchmark, so the
//! benchmark re-runs itself and acts as the program.

use std::process::{Command, ExitCode};
use std::time::Instant;
use std::{env, fs};

const AS_PROGRAM: &str = "CATLASS_BENCH_AS_PROGRAM";

const FILES: [(&str, &str); 4] = [
    ("r.yaml", "dtype: f16"),
    ("linear.yaml", "{dtype: bf16, layout: {b: col_major}}"),
    ("moe_bf16.yaml", include_str!("../recipes/moe_bf16.yaml")),
    ("llama-3-8b.json", include_str!("../examples/llama-3-8b.json")),
];

#[allow(dead_code, reason = "not every benchmark reads all of it")]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_memory: String,
}

/// If this process was started as `catlass-gen`, runs that program and then prints its CPU time and
/// peak memory to stderr.
pub fn take_over() -> Option<ExitCode> {
    env::var_os(AS_PROGRAM)?;
    let status = catlass_gen::cli::main();
    eprintln!("{}\n{}", cpu_seconds(), crate::rounds::peak_memory());
    Some(status)
}

pub fn run(arguments: &str) -> Cost {
    let folder = tempfile::tempdir().unwrap();
    FILES.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(arguments.split(' ')).env(AS_PROGRAM, "1").current_dir(folder.path());

    let started = Instant::now();
    let output = command.output().unwrap();
    let (seconds, said) =
        (started.elapsed().as_secs_f64(), String::from_utf8(output.stderr).unwrap());
    assert!(output.status.success(), "{arguments}: {said}");
    let [.., cpu, memory] = said.lines().collect::<Vec<_>>()[..] else { panic!("{said}") };
    Cost { seconds, cpu_seconds: cpu.parse().unwrap(), peak_memory: memory.to_owned() }
}

/// Of this process's threads so far, on Linux. They all live until it ends.
pub fn cpu_seconds() -> f64 {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let nanoseconds = |thread: fs::DirEntry| {
        fs::read_to_string(thread.path().join("schedstat"))
            .ok()?
            .split(' ')
            .next()?
            .parse::<f64>()
            .ok()
    };
    threads.filter_map(nanoseconds).sum::<f64>() / 1e9
}
