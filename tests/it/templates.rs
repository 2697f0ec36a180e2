//! The built-in templates read like their output, and users' copies of released ones keep working.

use std::collections::BTreeSet;
use std::path::Path;

use crate::support::{Project, files};

/// The Tera templates under a folder, each with its path from there.
fn templates(folder: &str) -> Vec<(String, String)> {
    files(Path::new(folder))
        .into_iter()
        .filter(|(path, _)| path.extension().is_some_and(|extension| extension == "tera"))
        .map(|(path, bytes)| {
            (path.to_str().unwrap().replace('\\', "/"), String::from_utf8(bytes).unwrap())
        })
        .collect()
}

/// The first line at which a branch or a loop's body closes a bracket that it did not open, or ends
/// with one still open.
fn unbalanced_line(template: &str) -> Option<usize> {
    // For the file and for each branch that the position is in, the closing brackets that are due.
    let mut branches = vec![Vec::new()];
    let mut rest = template;
    while let Some(next) = rest.chars().next() {
        let mut length = next.len_utf8();
        let mut is_balanced = true;
        if rest.starts_with("{{") {
            length = rest.find("}}").unwrap() + 2;
        } else if rest.starts_with("{%") {
            length = rest.find("%}").unwrap() + 2;
            let keyword =
                rest.trim_start_matches(['{', '%', '-']).split_whitespace().next().unwrap();
            if matches!(keyword, "elif" | "else" | "endif" | "endfor") {
                is_balanced = branches.pop().unwrap().is_empty();
            }
            if matches!(keyword, "if" | "elif" | "else" | "for") {
                branches.push(Vec::new());
            }
        } else {
            let due = branches.last_mut().unwrap();
            match next {
                '(' => due.push(')'),
                '[' => due.push(']'),
                '{' => due.push('}'),
                ')' | ']' | '}' => is_balanced = due.pop() == Some(next),
                _ => {}
            }
        }
        rest = &rest[length..];
        if !is_balanced {
            return Some(template[..template.len() - rest.len()].lines().count());
        }
    }
    branches.iter().any(|due| !due.is_empty()).then(|| template.lines().count())
}

#[test]
fn a_branch_that_cuts_across_brackets_is_found() {
    for (template, line) in [
        ("fn f() {\n{% if a %}\n}\nfn g() {\n{% endif %}\n}", Some(3)),
        ("{% if a %}\nif x {\n{%- else %}\nif y {\n{% endif %}\n}", Some(3)),
        ("f(\n{% for a in b %}1), g({% endfor %})", Some(2)),
        ("fn f() {\n", Some(1)),
        ("fn f() { {% if a %}g({{ b[0] }}){% elif c %}[1]{% else %}{ }{% endif %} }", None),
    ] {
        assert_eq!(unbalanced_line(template), line, "{template}");
    }
}

#[test]
fn every_branch_of_every_template_has_balanced_brackets() {
    for folder in ["templates", "examples/templates"] {
        let templates = templates(folder);
        assert!(!templates.is_empty());
        for (name, text) in templates {
            assert_eq!(unbalanced_line(&text), None, "the line in {folder}/{name}");
        }
    }
}

/// Recipes that between them use every template and nearly every branch, each with a shape.
const RECIPES: [(&str, &str); 10] = [
    ("prologue: [prefetch, pad], shuffle_k: true, epilogue: [bias, relu]", "70x90x130"),
    ("tile: {l1: 32x32x32, l0: 16x16x16, l1_a_k: 64}, epilogue: [bias, gelu]", "70x90x130"),
    ("tile: {l1: 32x32x32, l1_a_k: full}, mainloop: simple", "70x90x130"),
    ("layout: {c: col_major}, schedule: {split_k: 2}, epilogue: [linear_combination]", "70x90x600"),
    ("dtype: {a: f16, b: i4}, quant: {group: 64}, epilogue: [gelu]", "70x90x256"),
    ("dtype: {a: f8e4m3, c: f16}, buffering: {l1a: 1}, schedule: split_tail", "70x90x130"),
    ("soc: Ascend950PR, epilogue: [silu]", "70x90x130"),
    ("soc: Ascend910A, dtype: {a: f16, b: i8}, schedule: stream_k", "70x90x600"),
    ("op: grouped_gemm, schedule: greedy", "70x90x130"),
    ("op: conv2d, epilogue: [bias]", "1x20x9x9"),
];

/// The paths of the templates that the headers of a generated module name.
fn templates_used(project: &Project) -> Vec<String> {
    project.json("generate r.yaml", 0);
    let of_file = |file| {
        let text = project.read(&format!("generated/src/r/{file}.rs"));
        let (list, _) = text.split_once("Templates:").unwrap().1.split_once('.').unwrap();
        let names = list.split(',').map(|name| name.trim_start_matches(['\n', '/', '!', ' ']));
        names.map(|name| format!("{name}.rs.tera")).collect::<Vec<_>>()
    };
    ["kernel", "tiling"].map(of_file).concat()
}

/// A stored copy calls into the built-in templates around it, and they call into it. So this fails
/// if an item, a field or a variable that crosses a template's boundary is renamed.
#[test]
fn each_released_template_works_in_place_of_the_built_in_one() {
    let released = templates("tests/released_templates");
    let mut untried: BTreeSet<&String> = released.iter().map(|(name, _)| name).collect();
    for (keys, shape) in RECIPES {
        let dtype = if keys.contains("dtype") { "" } else { "dtype: f16, " };
        let project = Project::with(&[("r.yaml", &format!("{{{dtype}{keys}}}"))]);
        let used = templates_used(&project);
        for (name, text) in released.iter().filter(|(name, _)| used.contains(name)) {
            // Each template gets a folder of its own, so that it is the only replacement.
            let folder = name.replace(['/', '.'], "_");
            project.write(&format!("{folder}/{name}"), text);
            let run = project.json(&format!("run r.yaml --shape {shape} --templates {folder}"), 0);
            assert_eq!(run["verified"], true, "{name} with {keys}");
            untried.remove(name);
        }
    }
    assert!(untried.is_empty(), "no recipe uses {untried:?}");
}

#[test]
fn the_manual_has_every_call_under_its_type() {
    let manual = std::fs::read_to_string("docs/kernel-api.md").unwrap();
    for function in catlass_runtime::kernel::binding::FUNCTIONS.iter() {
        let (owner, name) = function.path.split_once("::").unwrap();
        let heading = format!("Methods of `{owner}`");
        let section = manual.split("\n## ").find(|it| it.starts_with(&heading)).unwrap();
        let (written, has_self) = match name {
            "new" => (format!("`{owner}::new("), false),
            _ => (format!("`{name}("), owner != "Core"),
        };
        let (_, rest) =
            section.rsplit_once(&written).unwrap_or_else(|| panic!("{}", function.path));
        let arguments = rest[..rest.find(')').unwrap()].split(',').filter(|it| !it.is_empty());
        assert_eq!(arguments.count() + usize::from(has_self), function.parameters.len(), "{name}");
    }
}
