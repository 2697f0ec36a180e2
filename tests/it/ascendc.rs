//! `simulate`, on Ascend C of our own and with the machine's C++ compiler.

use std::fs;
use std::path::absolute;

use serde_json::Value;

use crate::support::Project;

/// The JSON of `simulate` on a file of the repository.
#[track_caller]
fn simulated(file: &str, options: &str, status: i32) -> Value {
    let project = Project::with(&[]);
    let mut command = project.command("--json simulate");
    let output =
        command.arg(absolute(file).unwrap()).args(options.split_whitespace()).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert_eq!(output.status.code(), Some(status), "{file} {options}: {stdout}{stderr}");
    serde_json::from_str(&stdout).unwrap()
}

fn launches(shown: &Value) -> &[Value] {
    shown["launches"].as_array().unwrap()
}

#[test]
fn the_vector_calls_agree_with_plain_loops() {
    let shown = simulated("tests/ascendc/vector.asc", "", 0);
    let printed = shown["stdout"].as_str().unwrap();
    assert!(printed.ends_with("\nok\n"), "{printed}");
    let dump =
        "printing\nfirst 0.5\nDumpTensor: desc=7, block=0, position=UB\n[0.500000, 1.500000]\n";
    assert!(printed.contains(dump), "{printed}");
}

#[test]
fn events_measure_simulated_time() {
    let shown = simulated("tests/ascendc/vector.asc", "-- events", 0);
    let time_us = launches(&shown)[0]["time_us"].as_f64().unwrap();
    assert_eq!(shown["stdout"], format!("events\n{time_us:.3}\nok\n"));
}

#[test]
fn each_kernel_runs_on_the_cores_of_its_stated_or_inferred_kind() {
    let expected = [
        ("inferred", 1, 0),
        ("inferred", 1, 2),
        ("one_to_one", 1, 1),
        ("only_vectors", 0, 3),
        ("straight_to_ub", 1, 2),
    ];
    for (soc, count) in [("Ascend910B2", 4), ("Ascend950PR", 5)] {
        let shown = simulated("tests/ascendc/mixed.asc", &format!("--soc {soc}"), 0);
        assert_eq!(shown["stdout"], "ok: \"__global__\" <<<stays>>>(text)\n");
        let cores = |launch: &Value, kind: &str| launch[kind].as_u64().unwrap();
        let ran = launches(&shown).iter().map(|it| {
            (it["kernel"].as_str().unwrap(), cores(it, "cube_cores"), cores(it, "vector_cores"))
        });
        assert_eq!(Vec::from_iter(ran), expected[..count]);
    }
}

#[test]
fn the_example_matmul_is_right_at_ragged_shapes() {
    for shape in ["1 300 70", "17 1 1", "129 257 321", "40 50 600", ""] {
        let shown = simulated("examples/ascendc/matmul.asc", &format!("-- {shape}"), 0);
        assert_eq!(shown["stdout"], "ok\n", "{shape}");
    }
}

#[test]
fn a_faulty_kernel_is_reported_at_its_own_line() {
    let source = fs::read_to_string("tests/ascendc/faults.asc").unwrap();
    for (case, kind, says) in [
        ("null_pointer", "out_of_bounds", "does not own"),
        ("pointer_past_the_end", "out_of_bounds", "does not own"),
        ("host_pointer", "out_of_bounds", "not in memory from aclrtMalloc"),
        ("host_argument", "out_of_bounds", "does not own"),
        ("too_many_buffers", "out_of_bounds", "InitBuffer"),
        ("too_deep", "aborted", "its depth"),
        ("freed", "out_of_bounds", ""),
        ("past_ub", "out_of_bounds", "UB holds"),
        ("stack", "aborted", "overflows its stack"),
        ("exit", "aborted", "it exits"),
        ("assertion", "aborted", "*x > 0"),
        ("abort", "aborted", "aborts"),
        ("spin", "aborted", "loop for ever"),
        ("poll", "aborted", "loop for ever"),
        ("endless", "aborted", "loop for ever"),
        ("fresh_atomic", "uninitialised", "atomic"),
        ("junk_through_workspace", "uninitialised", "they reach allocation 2"),
        ("junk_never_read", "uninitialised", "they reach allocation 1"),
        ("no_sync_all", "race", "no cross-core signal"),
        ("lone_sync_all", "deadlock", ""),
        ("never_freed", "deadlock", "FreeTensor is missing"),
        ("cube_call", "illegal_path", "no L1"),
        ("lacking", "illegal_field", "the simulator lacks"),
    ] {
        let shown = simulated("tests/ascendc/faults.asc", &format!("-- {case}"), 1);
        let hazard = &launches(&shown)[0]["hazards"][0];
        assert!(
            hazard["kind"] == kind && hazard["message"].as_str().unwrap().contains(says),
            "{case}: {hazard:#}"
        );
        if let Some(line) = source.lines().position(|line| line.ends_with(&format!("// {case}"))) {
            let place = hazard["parties"][0]["source"].as_str().unwrap();
            assert!(place.ends_with(&format!("faults.asc:{}", line + 1)), "{case}: {place}");
        }
    }
}

#[test]
fn faulty_host_code_fails_the_command() {
    for (case, says) in [
        ("no_blocks", "launched on 0 blocks"),
        ("host_touch", "touches device memory"),
        ("host_crash", "SIGABRT"),
        ("host_status", "exit status: 3"),
    ] {
        let shown = simulated("tests/ascendc/faults.asc", &format!("-- {case}"), 1);
        assert!(shown["failure"].as_str().unwrap().contains(says), "{case}: {shown:#}");
    }
}

#[test]
fn the_manuals_race_is_found_and_its_fix_works() {
    let (source, manual) = (
        fs::read_to_string("examples/ascendc/race.asc").unwrap(),
        fs::read_to_string("docs/ascendc.md").unwrap(),
    );
    let project = Project::with(&[("examples/ascendc/race.asc", &source)]);
    let command = "simulate examples/ascendc/race.asc";
    let outcome = project.run(command);
    assert!(outcome.status == 1 && manual.contains(&outcome.stderr), "{}", outcome.stderr);

    let fix = String::from_iter(
        manual.lines().filter_map(|line| Some(format!("{}\n", line.strip_prefix('+')?))),
    );
    let store = "DataCopy(all[first], piece, PIECE);\n";
    project.write("examples/ascendc/race.asc", source.replace(store, &format!("{store}{fix}")));
    let outcome = project.run(command);
    assert!(outcome.status == 0 && manual.contains(&outcome.stdout), "{outcome:#?}");
}

#[test]
fn the_profiles_files_name_the_users_lines_and_replace_no_source() {
    let source = fs::read_to_string("examples/ascendc/add.asc").unwrap();
    let project = Project::with(&[
        ("add.asc", &format!("{source}#include \"notes.json\"\n")),
        ("notes.json", ""),
    ]);
    project.stops("simulate add.asc --trace notes.json", &["is the input"]);

    let shown = project.json("simulate add.asc --html p.html --trace t.json --csv tables", 0);
    assert_eq!((&shown["stdout"], &shown["status"]), (&"ok\n".into(), &0.into()));
    let line = 1 + source.lines().position(|line| line.contains("Add(sum")).unwrap();
    let trace: Value = serde_json::from_str(&project.read("t.json")).unwrap();
    let additions =
        trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["name"] == "Add");
    assert_eq!(
        Vec::from_iter(additions.map(|it| &it["args"]["code"])),
        [&Value::from(format!("add.asc:{line}")); 8 * 16]
    );
    assert!(project.read("p.html").contains(&format!("add.asc:{line}")));
    assert!(project.read("tables/OpBasicInfo.csv").contains("\nadd,vector,"));
}

#[test]
fn a_folder_is_one_program_and_the_users_headers_and_macros_reach_it() {
    let kernel = "#include <kernel_operator.h>\n#include \"acl/acl.h\"\n\
                  __global__ __vector__ void greet() { AscendC::printf(GREETING, NUMBER); }\n\
                  void launch() { greet<<<1, nullptr, nullptr>>>(); }";
    let project = Project::with(&[
        ("my program/kernel.asc", kernel),
        ("my program/main.cpp", "\u{feff}void launch();\r\nint main() { launch(); }\r\n"),
        ("own/acl/acl.h", "#define GREETING \"own %d\""),
    ]);
    for number in [1, 2] {
        let mut command = project.command(&format!("--json simulate -I own -D NUMBER={number}"));
        let shown: Value =
            serde_json::from_slice(&command.arg("my program").output().unwrap().stdout).unwrap();
        assert_eq!(shown["stdout"], format!("own {number}"), "{shown:#}");
    }
}

#[test]
fn what_stops_a_build_is_explained() {
    let project = Project::with(&[
        ("sort.asc", "__global__ __vector__ void sort() {\n AscendC::Sort32();\n}\nint main() {}"),
        ("lone.asc", "__global__ __vector__ void kernel() {}"),
        ("empty/notes.txt", ""),
    ]);
    project
        .stops("simulate sort.asc", &["sort.asc:2", "Sort32", "the simulator's headers lack it"]);
    project.stops("simulate lone.asc", &["needs a `main`"]);
    project.stops("simulate missing.asc", &["cannot read missing.asc"]);
    project.stops("simulate empty", &["has no .asc or .cpp file"]);
    project.stops("simulate lone.asc --soc Ascend910A", &["separate cube and vector cores"]);

    let output =
        project.command("simulate lone.asc").env("PATH", "").env_remove("CXX").output().unwrap();
    assert!(
        String::from_utf8(output.stderr).unwrap().contains("there is no C++ compiler; install")
    );
}
