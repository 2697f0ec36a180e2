//! A user's template means to every command what it means to rustc. The generator's own tests hold
//! the rules of the language against rustc; these show that the rules reach a template's lines.

use std::fs;

use crate::support::Project;

fn with_prologue(template: &str) -> Project {
    let recipe = "{dtype: f16, templates: {prologue: own.rs.tera}}";
    Project::with(&[("recipes/r.yaml", recipe), ("recipes/own.rs.tera", template)])
}

fn prologue(body: &str) -> String {
    format!("fn prologue(core: &mut Core, args: Args) {{\n    {body}\n}}\n")
}

/// The test is compiled with the statements that the template gets as text.
macro_rules! holds_compiled_and_interpreted {
    ($($statement:tt)*) => {{
        $($statement)*
        let project = with_prologue(&prologue(stringify!($($statement)*)));
        assert_eq!(project.json("run recipes/r.yaml --shape 16x16x16", 0)["verified"], true);
    }};
}

#[test]
fn literals_without_a_type_count_as_they_do_in_compiled_code() {
    holds_compiled_and_interpreted! {
        let percent = (0.57 * 100.0) as usize;
        assert!(percent == 56);
        let mut below = 0_usize;
        for offset in 0..5 {
            if offset - 3 < 0 {
                below += 1;
            }
        }
        assert!(below == 3, "{below} offsets are negative");
    }
}

#[test]
fn what_the_generated_crate_could_not_compile_is_refused_at_its_line() {
    let cases = [
        (prologue("core.release(core.take(L1_A));"), 2, "compute this argument first"),
        (prologue("core.note(tile_for(core, args.tiling, 0).m);"), 2, "borrows `core` mutably"),
        (prologue("for i in 0..4 { core.note(i.div_ceil(2)); }"), 2, "`0_usize`"),
        (prologue("if core.block() > 99 { core.note(L0_K - SLICE_K); }"), 2, "overflows"),
        (prologue("let all = whole(args.tiling, 0);"), 2, "`whole` belongs to r/tiling.rs"),
        (prologue("let FRACTAL = 16;"), 2, "the constant `FRACTAL`"),
        (
            prologue("") + "fn cube(core: &mut Core, args: Args) { prologue(core, args); }",
            4,
            "`pub fn",
        ),
        (prologue("core.barrier(Pipe::Cube);") + "use catlass_runtime::kernel::Pipe;", 4, "twice"),
    ];
    for (template, line, why) in cases {
        let project = with_prologue(&template);
        for command in ["check", "generate"] {
            project.refuses(command, why);
            project.refuses(command, &format!("own.rs.tera:{line}"));
        }
        assert!(!project.path("generated").exists());
    }
}

#[test]
fn a_replaced_tiling_template_cannot_use_the_kernels_items() {
    let name = "schedule/round_robin.rs.tera";
    let built_in = fs::read_to_string(format!("templates/{name}")).unwrap();
    let project = Project::with(&[("r.yaml", "dtype: f16")]);
    project.write(&format!("own/{name}"), built_in + "\npub const DEPTH: usize = L0_K;\n");
    project.refuses("check r.yaml --templates own", "`L0_K` belongs to r/kernel.rs");
}
