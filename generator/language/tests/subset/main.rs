//! The checker and the interpreter against rustc, and what the tree keeps of the source.
//!
//! Each line of the tables beside this file is the body of `fn run(n: usize) -> usize`, after any
//! items and `==>`. What follows ` // ` is a part of the message that must refuse it.

mod rustc;
mod tree;

use catlass_language::interpreter::{Machine, lower};
use catlass_language::tree::{Program, Site};
use catlass_language::{File, Refusal, check};
use catlass_runtime::kernel::binding::{Value, Word};

/// Each snippet runs with every `n` below this.
const INPUTS: usize = 12;

/// A second module, for the rules on what modules see of each other.
const TILING: &str = "pub const WIDE: usize = 7; const NARROW: usize = 3;
    #[derive(Clone, Copy)] pub struct Open { pub shown: usize, hidden: usize }
    #[derive(Clone, Copy)] struct Closed { pub shown: usize }
    pub fn open(n: usize) -> Open { Open { shown: n, hidden: NARROW } }
    pub(crate) fn closed(n: usize) -> Closed { Closed { shown: inner(n) } }
    fn inner(n: usize) -> usize { n + 1 }";

fn module(snippet: &str) -> String {
    let (items, body) = snippet.split_once("==>").unwrap_or(("", snippet));
    let imports = "use catlass_runtime::kernel::*; use super::tiling::*;";
    format!("{imports} {items} pub fn run(n: usize) -> usize {{ {body} }}")
}

const NAMES: [&str; 2] = ["tiling.rs", "test.rs"];

fn report(site: Site, problem: &str) -> String {
    format!("{}:{}: {problem}", NAMES[site.module], site.line)
}

fn refusal(Refusal { site, problem }: Refusal) -> String {
    report(site, &problem)
}

fn checked(text: &str) -> Result<Program, String> {
    let parse = |text| {
        syn::parse_file(text)
            .map_err(|error| format!("test.rs:{}: {error}", error.span().start().line))
    };
    let (texts, parsed) = ([TILING, text], [parse(TILING)?, parse(text)?]);
    let files = [0, 1].map(|module| File {
        name: NAMES[module],
        path: ["super::tiling", "super::test"][module],
        heading: texts[module],
        items: &parsed[module].items,
        text: texts[module],
        user_lines: Default::default(),
    });
    check(&files).map_err(refusal)
}

/// For each input, the result or the message that stopped the snippet; or why it is refused.
fn interpret(snippet: &str) -> Result<Vec<Result<usize, String>>, String> {
    let program = checked(&module(snippet))?;
    let (code, entries) =
        lower(&program, &[program.function(1, "run").unwrap()]).map_err(refusal)?;
    let run = |n| {
        let (entry, mut registers) = (&entries[0], code.registers.clone());
        registers[entry.parameters[0].start] = Value::Usize(n);
        Machine::new(&code, &mut registers, None)
            .call(entry)
            .map_err(|stop| report(code.sites[stop.place as usize], &stop.message))?;
        Ok(usize::unwrap(&registers[entry.result.start]))
    };
    Ok((0..INPUTS).map(run).collect())
}

/// A panic of Rust's own is worded differently. A message of the snippet's starts with "says".
fn agree(interpreted: &[Result<usize, String>], compiled: &[String]) -> bool {
    interpreted.iter().enumerate().all(|(n, outcome)| match outcome {
        Ok(result) => compiled[n].parse() == Ok(*result),
        Err(why) if why.contains("says") => *why == format!("test.rs:1: {}", compiled[n]),
        Err(_) => compiled[n].parse::<usize>().is_err(),
    })
}

fn rows(table: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with("//"));
    lines.map(|line| line.split_once(" // ").map_or((line, None), |(code, why)| (code, Some(why))))
}

#[test]
fn what_is_accepted_compiles_and_means_the_same_and_what_rustc_refuses_is_refused() {
    let tables = [include_str!("accepted.txt"), include_str!("refused.txt")];
    let rows: Vec<_> = tables.into_iter().flat_map(rows).collect();
    let compiled = rustc::outcomes(&rows.iter().map(|row| row.0).collect::<Vec<_>>());
    let mut faults = String::new();
    for ((snippet, why), compiled) in rows.into_iter().zip(compiled) {
        let interpreted = interpret(snippet);
        let is_right = match (&interpreted, &compiled, why) {
            (Ok(interpreted), Some(compiled), None) => agree(interpreted, compiled),
            (Err(error), None, Some(why)) => {
                error.starts_with("test.rs:1: ") && error.contains(why)
            }
            _ => false,
        };
        if !is_right {
            faults += &format!("{snippet}\n  ours: {interpreted:?}\n  rustc: {compiled:?}\n");
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn what_is_outside_the_subset_or_fails_as_it_runs_is_reported_at_its_line() {
    let cases = [
        ("while n > 0 {} n", "a loop other than `for` is outside the kernel subset"),
        ("let v = vec![n]; n", "a macro other than `assert!`"),
        ("let x: u8 = 1; n", "the type `u8` is outside"),
        ("let r = &n; n", "a reference other than `core`"),
        ("'outer: for _ in 0..n {} n", "a loop with a label"),
        ("#[cfg(any())] let n = 0; n", "the attribute `cfg` is outside"),
        ("assert!(n > 5, \"{n:>4}\"); n", "write `{name}` or `{name:?}`"),
        ("run(n)", "`run` uses itself"),
        ("n.pow(2)", "no function in the kernel subset named `usize::pow`"),
        ("let a = [n; 100000]; n", "a kernel may hold 65536 scalars"),
        ("/* \u{202e} */ n", "changes the direction of the text"),
        ("n - 2", "1 - 2 overflows"),
        ("let mut x = 2; for _ in 0..40 { x *= 2; } n", "1073741824 * 2 overflows an `i32`"),
        ("n / (n - 1)", "1 is divided by zero"),
        ("[n][n]", "index 1 is past an array of 1"),
        ("for _ in (0..n).step_by(n - 1) {} n", "`step_by` is given zero"),
    ];
    for (body, wanted) in cases {
        let error = match interpret(&format!("\n{body}\n")) {
            Ok(mut outcomes) => outcomes.remove(1).unwrap_err(),
            Err(refusal) => refusal,
        };
        assert!(error.starts_with("test.rs:2: ") && error.contains(wanted), "{body}: {error}");
    }
}

#[test]
fn a_failed_constant_assertion_rejects_the_program() {
    let source =
        "const A: Slots = Slots::new(Space::L0b, Layout::Nz, DType::F16, 128, 256).times(2);
         const _: () = assert!(A.end() <= 65536, \"L0B overflows\"); ==> n";
    assert_eq!(interpret(source).unwrap_err(), "test.rs:2: L0B overflows");
}

#[test]
fn source_that_grows_without_bound_is_refused() {
    let chain = |count, link: fn(usize) -> String| (1..=count).map(link).collect::<String>();
    let empty = "#[derive(Clone, Copy)] struct S0 {}";
    let cases = [
        (
            chain(70, |at| format!("fn f{at}() {{ f{}() }}", at - 1)) + "fn f0() {} ==> f70(); n",
            "may nest 64 deep",
        ),
        (
            chain(40, |at| format!("fn f{at}() {{ f{0}(); f{0}() }}", at - 1))
                + "fn f0() {} ==> f40(); n",
            "may expand to 262144 operations",
        ),
        (
            chain(70, |at| {
                format!("#[derive(Clone, Copy)] struct S{at} {{ a: S{0}, b: S{0} }}", at - 1)
            }) + empty
                + "==> n",
            "may nest 64 deep",
        ),
        (chain(70, |_| "let n = [n];".into()) + "0", "may nest 64 deep"),
        (chain(99, |at| format!("const C{at}: usize = [0; 20000][0];")) + "==> n", "65536 scalars"),
    ];
    for (snippet, wanted) in cases {
        let error = interpret(&snippet).unwrap_err();
        assert!(error.contains(wanted), "{error}");
    }
}
