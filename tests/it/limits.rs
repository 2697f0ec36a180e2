//! Input past a limit of `docs/limits.md` is refused, and input at one works.

use crate::support::{Project, try_kernel};

fn repeated(count: usize, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect()
}

/// Under a cap on memory, where the system has one.
#[track_caller]
fn assert_refused(files: &[(&str, &str)], arguments: &str, why: &str) {
    let project = Project::with(files);
    if !cfg!(target_os = "linux") {
        return project.refuses(arguments, why);
    }
    let script = format!("ulimit -d 262144; exec \"$0\" {arguments}");
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_catlass-gen")]).current_dir(project.path(""));
    let output = shell.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && said.contains(why),
        "{why}: {}: {said:.500}",
        output.status
    );
}

#[test]
fn yaml_past_its_limits() {
    let doubling = repeated(30, |at| format!("a{}: &a{0} [*a{at}, *a{at}]\n", at + 1));
    for (text, why) in [
        ("#".repeat(2 << 20), "larger than 1 MiB"),
        (format!("dtype: {}{}", "[".repeat(100), "]".repeat(100)), "nests more than 32 deep"),
        (format!("a0: &a0 x\n{doubling}"), "more than 10000 values"),
        (
            format!("a: &a {}\nb: [{}]", "x".repeat(900_000), "*a,".repeat(9000)),
            "more than 10000 values",
        ),
    ] {
        for arguments in ["check f.yaml", "socs --soc f.yaml"] {
            assert_refused(&[("f.yaml", &text)], arguments, why);
        }
    }
}

#[test]
fn recipes_past_their_limits() {
    for (keys, why) in [
        (format!("epilogue: [{}]", "relu,".repeat(65)), "at most 64 steps"),
        (
            format!("inputs: {{{}}}", repeated(65, |at| format!("a{at}: matrix,"))),
            "at most 64 inputs",
        ),
        (format!("epilogue: [expr: {}x{}]", "(".repeat(33), ")".repeat(33)), "nest 32 deep"),
        (format!("epilogue: [expr: x{}]", "+x".repeat(250)), "500 bytes"),
        ("preset: r.yaml".into(), "preset"),
    ] {
        assert_refused(&[("r.yaml", &format!("dtype: f16\n{keys}"))], "check r.yaml", why);
    }
    let largest = "profile r.yaml --shape 100000x100000x100000";
    assert_refused(&[("r.yaml", "dtype: f16")], largest, "a launch may have 4e9");
    if cfg!(target_os = "linux") {
        let wide = "run r.yaml --shape 16000x16000x16";
        assert_refused(&[("r.yaml", "dtype: f16")], wide, "of the host's memory");
    }
}

#[test]
fn recipes_at_their_limits_fit_a_threads_stack() {
    for keys in [
        format!("epilogue: [expr: {}x]", "-".repeat(499)),
        format!("epilogue: [expr: x{}]", "+x".repeat(249)),
        format!("epilogue: [expr: x{}]", ".ln()".repeat(99)),
        format!(
            "inputs: {{{}}}\nepilogue: [expr: x{}]",
            repeated(64, |at| format!("a{at}: per_row,")),
            repeated(64, |at| format!("+a{at}"))
        ),
        format!("register: {{prefer: [{}]}}", repeated(3300, |at| format!("{{m: {at}}},"))),
    ] {
        try_kernel(&format!("dtype: f16\n{keys}")).unwrap();
    }
}

#[test]
fn templates_past_their_limits() {
    let mainloop = |body: &str| {
        format!(
            "fn multiply_tile(core: &mut Core, args: Args, tile: Tile, sums: Local) {{ let x = {body}; }}\n"
        )
    };
    let nested = |open: &str, close: &str| {
        mainloop(&format!("{}1{}", open.repeat(20_000), close.repeat(20_000)))
    };
    let calls = repeated(60, |at| {
        format!("fn f{at}() -> usize {{ f{}(){} }}\n", at + 1, " + 1".repeat(100))
    });
    let mut cases = vec![
        ("{% for i in range(end=99999) %}{% for j in range(end=99999) %}x{% endfor %}{% endfor %}".into(), "renders more than 1 MiB"),
        (mainloop("f0()") + &calls, "expressions may nest 256 deep"),
    ];
    let nestings = [
        ("(", ")"),
        ("{ ", " }"),
        ("!", ""),
        ("", " + 1"),
        ("", ".x"),
        ("|a, b| ", ""),
        ("if x { 1 } else ", ""),
        ("A::<B, ", ">"),
        ("return ", ""),
    ];
    cases.extend(nestings.map(|(open, close)| (nested(open, close), "may have 256 tokens")));
    for (template, why) in cases {
        let files = [("r.yaml", "{dtype: f16, mainloop: own.rs.tera}"), ("own.rs.tera", &template)];
        assert_refused(&files, "check r.yaml", why);
    }
}

#[test]
fn tables_past_their_limits() {
    for (rows, why) in [
        ("1,2,3\n".repeat(1 << 20), "more than 10000 rows"),
        (",".repeat(30 << 20), "s.csv:2: a line may have 64 KiB"),
        (",\n".repeat(3 << 20), "more than 2097152 lines"),
        ((",".repeat(60_000) + "\n").repeat(300), "more than 16777216 cells"),
        (" ".repeat(64 << 20), "larger than 64 MiB"),
    ] {
        let files = [("r.yaml", "dtype: f16"), ("s.csv", &format!("m,n,k\n{rows}"))];
        assert_refused(&files, "profile r.yaml --shapes s.csv", why);
    }
}

#[test]
fn npy_headers_past_their_limits() {
    let nested = format!("{{'descr': {}{}}}", "[".repeat(30), "]".repeat(30));
    let nested = [&b"\x93NUMPY\x01\0"[..], &[nested.len() as u8, 0], nested.as_bytes()].concat();
    for header in [&b"\x93NUMPY\x02\0\xf0\xff\xff\xff{"[..], &nested] {
        let project = Project::with(&[("r.yaml", "dtype: f16")]);
        project.write("a.npy", header);
        project.refuses("run r.yaml --input a=a.npy", "its header is damaged");
    }
}
