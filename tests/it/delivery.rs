//! Weights that the 950's vector cores widen straight into L1.

use fastrand::Rng;

use crate::support::{Project, cases};
use crate::translation::is_the_same_kernel;

fn recipe(random: &mut Rng) -> String {
    let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    format!(
        "{{soc: Ascend950PR, dtype: {{a: {}, b: {}}}, layout: {{b: {}}}, {}{}{}{}{}}}",
        pick(&["f16", "bf16"]),
        pick(&["i8", "i4", "f8e4m3", "f4e2m1"]),
        pick(&["col_major", "row_major", "nz", "zn"]),
        pick(&[
            "preset: skinny, ",
            "tile: {l1: [32, 80, 192]}, ",
            "tile: {l1: [48, 64, 64], l1_a_k: 256}, "
        ]),
        pick(&["", "quant: {group: 48}, ", "quant: {group: 64}, "]),
        pick(&[
            "",
            "buffering: single, ",
            "buffering: {l1a: 4}, ",
            "prologue: [prefetch], shuffle_k: true, "
        ]),
        pick(&[
            "",
            "schedule: stream_k, ",
            "op: grouped_gemm, ",
            "op: grouped_gemm, groups: {along: k}, "
        ]),
        pick(&["", "epilogue: [bias]", "epilogue: [col_scale, swiglu]", "mainloop: simple"]),
    )
}

#[test]
fn seeded_recipes_agree_with_the_reference_and_with_their_export() {
    let (mut random, wanted) = (Rng::with_seed(950), cases().unwrap_or(10));
    let projects = (0..20 * wanted).map(|_| Project::with(&[("r.yaml", &recipe(&mut random))]));
    let mut tested = 0;
    for project in projects.filter(|it| it.run("check r.yaml").status == 0).take(wanted) {
        let outcome = project.run("test r.yaml");
        assert_eq!(outcome.status, 0, "{}\n{}", project.read("r.yaml"), outcome.stdout);
        assert!(tested % 8 > 0 || is_the_same_kernel(&project, "--shape 70x200x640"));
        tested += 1;
    }
    assert_eq!(tested, wanted);
}

#[test]
fn nothing_but_c_is_written_unless_a_group_starts_inside_a_block() {
    let written = |group: usize| {
        let recipe =
            format!("{{soc: Ascend950PR, dtype: {{a: f16, b: i8}}, quant: {{group: {group}}}}}");
        let project = Project::with(&[("r.yaml", &recipe)]);
        project.json("profile r.yaml --shape 16x512x960", 0)["workspace_bytes_written"].clone()
    };
    assert_eq!([written(48), written(40)], [0, 2 * 512 * 960]);
}
