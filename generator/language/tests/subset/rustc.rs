//! What rustc makes of many snippets, found in a few runs of it.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::process::Command;

use catlass_runtime::kernel::binding::{self, Borrow};

use super::{INPUTS, TILING, module};

/// The kernel API's signatures, with no simulator to link. The compiler has held `binding`, which
/// they come from, against the real functions.
fn api() -> String {
    let mut source = "pub const FRACTAL: usize = 16; pub struct Core<'a>(&'a ());".to_owned();
    for &name in binding::TYPES.iter().filter(|name| name.starts_with(char::is_uppercase)) {
        let traits = ["Clone", "Copy", "Debug", "PartialEq", "Eq", "Hash", "PartialOrd", "Ord"];
        let traits: Vec<_> =
            traits.into_iter().filter(|it| binding::implements(name, it)).collect();
        write!(source, "#[derive({})] pub enum {name} {{ Cube, Vector }}", traits.join(","))
            .unwrap();
    }
    for function in binding::FUNCTIONS.iter() {
        let (owner, name) = function.path.split_once("::").unwrap();
        let mut parameters: Vec<_> =
            function.parameters.iter().map(|it| format!("_: {it}")).collect();
        let (lifetime, constness) = if owner == "Core" { ("<'_>", "") } else { ("", "const") };
        match function.borrow {
            Borrow::Shared => parameters.insert(0, "&self".into()),
            Borrow::Mutable => parameters.insert(0, "&mut self".into()),
            Borrow::None if function.parameters[0] == owner => parameters[0] = "self".into(),
            Borrow::None => {}
        }
        let signature =
            format!("{constness} fn {name}({}) -> {}", parameters.join(","), function.result);
        write!(source, "impl {owner}{lifetime} {{ pub {signature} {{ panic!() }} }}").unwrap();
    }
    source
}

/// A program with each of the `kept` snippets on the line after its index.
fn program(snippets: &[&str], kept: &BTreeSet<usize>) -> String {
    let mut source = String::new();
    for (index, snippet) in snippets.iter().enumerate() {
        if kept.contains(&index) {
            write!(source, "mod m{index} {{ {} }}", module(snippet)).unwrap();
        }
        source.push('\n');
    }
    let runs: String = kept.iter().map(|index| format!("m{index}::run,")).collect();
    let api = api();
    source
        + &format!(
            "extern crate self as catlass_runtime; pub mod kernel {{ {api} }} mod tiling {{ {TILING} }}
            fn main() {{
                std::panic::set_hook(Box::new(|panic| println!(\"{{}}\", panic.payload_as_str().unwrap())));
                let runs: &[fn(usize) -> usize] = &[{runs}];
                for run in runs {{
                    for n in 0..{INPUTS} {{
                        let _ = std::panic::catch_unwind(|| println!(\"{{}}\", run(n)));
                    }}
                }}
            }}"
        )
}

/// For each snippet that compiles, its result or the message of its panic for each input.
///
/// An error of one pass of rustc hides those of later passes. So it runs again without the snippets
/// that it has refused, until it refuses none.
pub(super) fn outcomes(snippets: &[&str]) -> Vec<Option<Vec<String>>> {
    let folder = tempfile::tempdir().unwrap();
    let mut kept: BTreeSet<usize> = (0..snippets.len()).collect();
    loop {
        std::fs::write(folder.path().join("all.rs"), program(snippets, &kept)).unwrap();
        let compiler = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
            .args(["all.rs", "--edition=2024", "--error-format=short", "-Awarnings"])
            .current_dir(&folder)
            .output()
            .unwrap();
        if compiler.status.success() {
            break;
        }
        let (errors, before) = (String::from_utf8(compiler.stderr).unwrap(), kept.len());
        for error in errors.lines().filter_map(|line| line.strip_prefix("all.rs:")) {
            kept.remove(&(error.split(':').next().unwrap().parse::<usize>().unwrap() - 1));
        }
        assert!(kept.len() < before, "{errors}");
    }
    let printed = Command::new(folder.path().join("all")).output().unwrap().stdout;
    let mut lines = str::from_utf8(&printed).unwrap().lines().map(str::to_owned);
    let outcome = |index| kept.contains(&index).then(|| lines.by_ref().take(INPUTS).collect());
    (0..snippets.len()).map(outcome).collect()
}
