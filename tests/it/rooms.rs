//! Where several rooms share a crate, each may only import from the rooms before it.
//! `docs/architecture.md` describes the rooms. Between crates, cargo enforces the order.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::support::files;

/// The top-level modules of a crate, in order.
const RUNTIME: &[&str] = &["interface", "sim", "program", "kernel", "boost_comm", "gemm"];
const GENERATOR: &[&str] = &[
    "diagnostic",
    "error",
    "recipe",
    "check",
    "emit",
    "interpret",
    "recipes",
    "manifest",
    "crate_files",
    "builder",
    "load",
    "standard",
    "tools",
    "cli",
];

/// Crates and macros that only the command line may use.
const TERMINAL: &[&str] =
    &["anstream", "anyhow", "clap", "comfy_table", "ctrlc", "indicatif", "eprintln", "println"];

type ItemPath = Vec<String>;

/// Every path in some source. `a::{b, c}` counts as `a::b` and `a::c`.
fn paths(tokens: TokenStream, prefix: &[String], found: &mut Vec<ItemPath>) {
    let (mut path, mut colons) = (prefix.to_vec(), 2);
    for token in tokens {
        match token {
            TokenTree::Punct(mark) if mark.as_char() == ':' => {
                colons += 1;
                continue;
            }
            TokenTree::Ident(word) if colons == 2 => path.push(word.to_string()),
            TokenTree::Group(list) if colons == 2 && list.delimiter() == Delimiter::Brace => {
                paths(list.stream(), &path, found);
                path.clear();
            }
            other => {
                found.push(std::mem::replace(&mut path, prefix.to_vec()));
                match other {
                    TokenTree::Ident(word) => path.push(word.to_string()),
                    TokenTree::Group(group) => paths(group.stream(), &[], found),
                    TokenTree::Punct(_) | TokenTree::Literal(_) => {}
                }
            }
        }
        colons = 0;
    }
    found.push(path);
}

fn paths_in(source: &str) -> Vec<ItemPath> {
    let mut found = Vec::new();
    paths(source.parse().unwrap(), &[], &mut found);
    found
}

/// The Rust files under a folder, by their paths from it.
fn sources(folder: &str) -> Vec<(PathBuf, String)> {
    let is_rust = |path: &PathBuf| path.extension().is_some_and(|it| it == "rs");
    let read = |path: PathBuf| {
        let text = fs::read_to_string(Path::new(folder).join(&path)).unwrap();
        (path, text)
    };
    files(Path::new(folder)).into_keys().filter(is_rust).map(read).collect()
}

/// The imports that go against the order of `rooms`, as `file: path`.
fn violations(sources: &[(PathBuf, String)], rooms: &[&str]) -> Vec<String> {
    let level = |name: &str| rooms.iter().position(|room| *room == name);
    // A name that the root re-exports belongs to the room that defines it.
    let (_, root) = sources.iter().find(|(file, _)| file == Path::new("lib.rs")).unwrap();
    let exported: HashMap<String, usize> = paths_in(root)
        .iter()
        .filter_map(|path| Some((path.last()?.clone(), path.iter().find_map(|it| level(it))?)))
        .collect();

    let mut violations = Vec::new();
    for (file, text) in sources {
        let module = file.with_extension("");
        let module =
            Vec::from_iter(module.iter().flat_map(|it| it.to_str()).filter(|it| *it != "mod"));
        if ["lib", "main"].contains(&module[0]) {
            continue;
        }
        let own = level(module[0]).unwrap_or_else(|| panic!("{} is in no room", file.display()));
        for path in paths_in(text) {
            let supers = path.iter().take_while(|word| *word == "super").count();
            let from_root = match path.first().map(String::as_str) {
                Some("crate") => path.get(1),
                Some("super") if supers >= module.len() => path.get(supers),
                _ => None,
            };
            let used = from_root.and_then(|name| level(name).or(exported.get(name).copied()));
            if used.is_some_and(|used| used > own) {
                violations.push(format!("{}: {}", file.display(), path.join("::")));
            }
        }
    }
    violations
}

#[test]
fn no_room_imports_from_a_later_room() {
    assert_eq!(violations(&sources("runtime/src"), RUNTIME), [""; 0]);
    assert_eq!(violations(&sources("generator/src"), GENERATOR), [""; 0]);
}

#[test]
fn an_import_against_the_order_is_found_however_it_is_written() {
    let found = |low: &str| {
        let files = [("lib.rs", "pub use {high::a::Thing, low::Part};"), ("low/a.rs", low)];
        violations(&files.map(|(file, text)| (file.into(), text.into())), &["low", "high"])
    };
    assert_eq!(found("use crate::{Part, low::b}; use super::high; // crate::high"), [""; 0]);
    assert_eq!(found("use crate::high::Thing;"), ["low/a.rs: crate::high::Thing"]);
    assert_eq!(found("use crate::{low::b, high::{self}};"), ["low/a.rs: crate::high::self"]);
    assert_eq!(found("fn f(x: crate::Thing) {}"), ["low/a.rs: crate::Thing"]);
    assert_eq!(found("fn f() { super::super::high::g() }"), ["low/a.rs: super::super::high::g"]);
}

#[test]
fn the_tools_leave_the_terminal_to_the_command_line() {
    for (file, text) in sources("generator/src/tools") {
        let mut first_words = paths_in(&text).into_iter().filter_map(|it| it.into_iter().next());
        let used = first_words.find(|word| TERMINAL.contains(&word.as_str()));
        assert_eq!(used, None, "{}", file.display());
    }
}

#[test]
fn the_command_line_is_at_most_a_fifth_of_the_generator() {
    let lines = |folder| sources(folder).iter().map(|(_, text)| text.lines().count()).sum();
    let (cli, all): (usize, usize) = (lines("generator/src/cli"), lines("generator/src"));
    assert!(5 * cli <= all, "{cli} of {all} lines");
}
