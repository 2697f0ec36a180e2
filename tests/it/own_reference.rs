//! A template that computes something new, and the `reference` that says what.

use std::fs;

use crate::support::Project;

fn rms_norm(edit: impl Fn(String) -> String) -> Project {
    let [recipe, template] = ["yaml", "rs.tera"].map(|ending| {
        edit(fs::read_to_string(format!("examples/templates/rms_norm.{ending}")).unwrap())
    });
    Project::with(&[("r.yaml", &recipe), ("rms_norm.rs.tera", &template)])
}

#[test]
fn a_fused_rms_norm_is_verified_tuned_and_routed_apart_from_plain_products() {
    let project = rms_norm(|text| text);
    project.write_npy("a.npy", &[2, 2], &[3.0, -3.0, 0.0, 0.0]);
    project.write_npy("b.npy", &[2, 2], &[5.0, 1.0, 1.0, 3.0]);
    project.write_npy("gain.npy", &[2], &[0.5, 4.0]);
    project.json("run r.yaml --input a=a.npy b=b.npy gain=gain.npy --output c.npy", 0);
    assert_eq!(project.read_npy("c.npy"), [2.0, -8.0, 0.0, 0.0]);

    project.json("test r.yaml", 0);
    project.json("tune r.yaml --shape 40x300x200 --out tuned", 0);
    project.json("run tuned/r_40x300x200.yaml --shape 33x290x280", 0);
    project.json("route r.yaml tuned --shape 40x300x200 --epilogue none", 1);
}

#[test]
fn it_exports_with_a_bench_that_checks_the_reference() {
    let project = rms_norm(|text| text);
    project.json("run r.yaml --shape 70x300x280 --via ascendc", 0);
    project.json("export r.yaml --out board", 0);
    project.json("simulate board", 0);
}

#[test]
fn a_template_that_misses_its_reference_is_wrong_unless_the_tolerance_allows_it() {
    let is_off = |text: String| text.replace("1.0 / k as f32", "1.01 / k as f32");
    assert!(rms_norm(is_off).json("run r.yaml", 1)["mismatch"].is_object());
    let allows = |text: String| {
        is_off(text)
            .replace("reference: ", "reference: {formula: ")
            .replace("gain\"", "gain\", tolerance: 0.01}")
    };
    rms_norm(allows).json("run r.yaml", 0);
}

#[test]
fn a_reference_may_fold_rows_of_c_within_each_other() {
    let template =
        "fn own_step(core: &mut Core, _args: Args, piece: Tile, x: Local, _stage: usize) {
        let column = UB_SCRATCH.slot(0, piece.m, 1);
        core.row_max(column, x);
        core.sub(x, x, column);
        core.exp(x, x);
        core.row_sum(column, x);
        core.div(x, x, column);
    }";
    let recipe = "{dtype: {a: i8, c: f32}, epilogue: [{scale: 0.0001}], templates: {epilogue: t.rs.tera}, \
                  reference: 'exp(x - amax(x)) / sum(exp(x - amax(x)))'}";
    let project = Project::with(&[("r.yaml", recipe), ("t.rs.tera", template)]);
    project.json("run r.yaml --shape 70x100x60", 0);
    // The template only sees one piece of a longer row.
    assert!(project.json("run r.yaml --shape 70x600x60", 1)["mismatch"].is_object());
}

#[test]
fn a_reference_that_cannot_be_meant_is_refused() {
    for ([from, to], why) in [
        (["mean(a * a)", "a"], "only stands inside"),
        (["a * a", "a * x"], "mixes the k columns"),
        (["mean(", "median("], "no function `median`"),
        (["templates:", "#"], "names none"),
        (["inputs:", "epilogue: [swiglu]\ninputs:"], "does not go with"),
    ] {
        rms_norm(|text| text.replace(from, to)).refuses("check r.yaml", why);
    }
}
