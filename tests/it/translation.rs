//! `export --to ascendc`: the C++ is the kernel that the Rust is. The machine's compiler builds it.
//!
//! `CATLASS_CASES=200` runs every shipped recipe, and that many random ones.

use std::fs;
use std::path::absolute;

use catlass_runtime::{DType, Device, Registry, Soc, TensorDesc};
use serde_json::{Value, json};

use crate::support::{Project, cases, random, try_kernel};

/// Runs `r.yaml` as Rust and as C++, and gives false if the Rust cannot take the problem.
#[track_caller]
pub fn is_the_same_kernel(project: &Project, options: &str) -> bool {
    let outputs =
        &["c", "c_scale"][..1 + usize::from(project.read("r.yaml").contains("quantize_rows"))];
    let command = |code| {
        let files =
            outputs.iter().map(|name| format!(" --output {name}={code}_{name}.safetensors"));
        format!("run r.yaml {options} --no-verify{}", String::from_iter(files))
    };
    let outcome = project.run(&(command("rust") + " --json"));
    if outcome.status != 0 {
        return false;
    }
    let rust: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let exported = project.json(&(command("exported") + " --via ascendc"), 0);
    let case = format!("{} {options}", project.read("r.yaml"));
    assert_eq!(exported["hazards"], json!([]), "{case}");
    for name in outputs {
        let [ours, theirs] = ["rust", "exported"]
            .map(|code| fs::read(project.path(&format!("{code}_{name}.safetensors"))).unwrap());
        assert!(ours == theirs, "`{name}` differs: {case}");
    }
    let [ours, theirs] = [rust, exported].map(|shown| shown["time_us"].as_f64().unwrap());
    assert!((theirs - ours).abs() <= 0.02 * ours, "{theirs} µs for {ours}: {case}");
    true
}

#[track_caller]
fn assert_same(recipe: &str, problems: &[&str]) {
    let project = Project::with(&[("r.yaml", recipe)]);
    for options in problems {
        assert!(is_the_same_kernel(&project, options), "{recipe} {options}");
    }
}

#[test]
fn shipped_recipes_are_the_same_kernels() {
    let sample = ["conv_bias_relu", "gemm_fp8_950", "linear_w4a16", "moe_w8a8_swiglu"];
    for path in fs::read_dir("recipes").unwrap().map(|entry| entry.unwrap().path()) {
        let (name, recipe) = (path.file_stem().unwrap(), fs::read_to_string(&path).unwrap());
        if recipe.contains("soc: Ascend910A")
            || cases().is_none() && !sample.iter().any(|it| name == *it)
        {
            continue;
        }
        let shape = if recipe.contains("conv2d") { "2x20x9x11" } else { "131x278x512" };
        let project = Project::with(&[("r.yaml", &recipe)]);
        let chips = if cases().is_some() {
            &[" --soc Ascend910B2", " --soc Ascend950PR"][..]
        } else {
            &[""]
        };
        let ran = chips
            .iter()
            .filter(|chip| is_the_same_kernel(&project, &format!("--shape {shape}{chip}")));
        assert!(ran.count() > 0, "{name:?}");
    }
}

#[test]
fn seeded_recipes_are_the_same_kernels() {
    compare_seeded(random::recipe, cases().unwrap_or(4));
}

#[test]
fn seeded_recipes_that_work_across_rows_are_the_same_kernels() {
    compare_seeded(random::recipe_across_rows, cases().unwrap_or(2));
}

fn compare_seeded(draw: fn(&mut fastrand::Rng) -> Value, mut left: usize) {
    for seed in 0.. {
        let mut random = fastrand::Rng::with_seed(seed);
        let recipe = draw(&mut random);
        if recipe["soc"].to_string().contains("910A") || try_kernel(&recipe.to_string()).is_err() {
            continue;
        }
        let project = Project::with(&[("r.yaml", &recipe.to_string())]);
        let problems = [(); 3].map(|()| random::problem(&mut random, &recipe).options());
        let ran = problems.iter().filter(|options| is_the_same_kernel(&project, options));
        left -= usize::from(ran.count() > 0);
        if left == 0 {
            break;
        }
    }
}

#[test]
fn pitches_reach_the_kernel() {
    let pitches = "--shape 70x90x300 --pitch a=333 --pitch b=128 --pitch c=91";
    assert_same("{dtype: f16, prologue: [pad], epilogue: [residual]}", &[pitches]);
}

#[test]
fn users_templates_are_translated() {
    for (part, name) in [("mainloop", "abba"), ("concept", "backwards")] {
        let template = absolute(format!("examples/templates/{name}.rs.tera")).unwrap();
        let recipe =
            json!({"dtype": "f16", "tile": {"l1": [32, 32, 64]}, "templates": {part: template}});
        assert_same(&recipe.to_string(), &["--shape 300x270x200"]);
    }
}

#[test]
fn a_greedy_schedule_keeps_more_notes_than_its_stack_holds() {
    let recipe = "{dtype: f16, op: grouped_gemm, schedule: greedy, tile: {l1: [16, 16, 16]}}";
    assert_same(recipe, &["--shape 2100x1600x16 --groups 5"]);
}

/// A snippet of the language's own table, as items whose names end in `_{index}`.
fn snippet_items(snippet: &str, index: usize) -> String {
    let (items, body) = snippet.split_once("==>").unwrap_or(("", snippet));
    let source = format!("{items} fn run(n: usize) -> usize {{ {body} }}\n");
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let words = Vec::from_iter(source.split(|it| !is_in_word(it)).filter(|it| !it.is_empty()));
    let declared = words.windows(2).filter(|pair| ["fn", "struct", "const"].contains(&pair[0]));
    let declared =
        Vec::from_iter(declared.map(|pair| pair[1]).filter(|&name| name != "fn" && name != "_"));
    let renamed = source.split_inclusive(|it| !is_in_word(it)).map(|piece| {
        let word = piece.trim_end_matches(|it| !is_in_word(it));
        match declared.contains(&word) {
            true => piece.replacen(word, &format!("{word}_{index}"), 1),
            false => piece.to_owned(),
        }
    });
    renamed.collect()
}

/// The language's tests hold the interpreter against rustc, on the same table.
#[test]
fn the_language_means_in_cpp_what_it_does_in_rust() {
    let with_prologue = |items: &str, body: &str| {
        let prologue =
            format!("fn prologue(core: &mut Core, args: Args) {{ let n = args.a.rows(); {body} }}");
        Project::with(&[
            ("r.yaml", "{dtype: f16, templates: {prologue: own.rs.tera}}"),
            ("own.rs.tera", &format!("{{% raw %}}{items}{prologue}{{% endraw %}}")),
        ])
    };
    let table = fs::read_to_string("generator/language/tests/subset/accepted.txt").unwrap();
    let (mut all_items, mut checks) = (String::new(), Vec::new());
    for (index, snippet) in table.lines().enumerate().filter(|(_, line)| !line.starts_with("//")) {
        let items = snippet_items(snippet, index);
        let show = format!("let x = run_{index}(n); let y = run_{index}(n + 3);");
        let shown = with_prologue(&items, &format!("{show} assert!(n == 0, \"<{{x}}|{{y}}>\");"));
        let stderr = shown.run("run r.yaml --shape 2x16x16").stderr;
        let results = stderr.split(['<', '>']).find_map(|it| it.split_once('|'));
        // The others overflow, or use that table's second module.
        if let Some((x, y)) = results.filter(|(x, _)| x.parse::<usize>().is_ok()) {
            all_items += &items;
            checks.push(format!("assert!(run_{index}(n) == {x} && run_{index}(n + 3) == {y});\n"));
        }
    }
    assert!(checks.len() > 80, "{}", checks.len());
    assert!(is_the_same_kernel(&with_prologue(&all_items, &checks.concat()), "--shape 2x16x16"));
}

#[test]
fn profile_and_test_run_the_cpp_too() {
    let project = Project::with(&[("r.yaml", "{dtype: f16, epilogue: [bias, gelu]}")]);
    let [rust, exported] = ["rust", "ascendc"].map(|via| {
        let shown = project.json(&format!("profile r.yaml --shape 1000x1000x1000 --via {via}"), 0);
        shown["time_us"].as_f64().unwrap()
    });
    assert!((exported / rust - 1.0).abs() < 0.02, "{exported} µs for {rust}");
    assert_eq!(project.json("test r.yaml --via ascendc", 0)["ok"], true);
}

#[test]
fn the_bench_of_a_project_passes_and_fails_a_wrong_kernel() {
    let project = Project::with(&[("r.yaml", "{dtype: f16, epilogue: [bias, gelu]}")]);
    project.json("export r.yaml --out board", 0);
    project.write("shapes.csv", "\u{feff}M, N, K\r\n33, 270, 65\r\n");
    let shown = project.run("simulate board -- shapes.csv");
    assert_eq!(shown.status, 0, "{shown:?}");
    let rows = Vec::from_iter(shown.stdout.lines());
    let cold_us = project.json("run r.yaml --shape 33x270x65", 0)["time_us"].as_f64().unwrap();
    assert_eq!(rows[0], "recipe,shape,soc,cores,cache,simulated_us");
    assert_eq!(rows[1], format!("recipes/r.yaml,33x270x65,Ascend910B2,24,cold,{cold_us:.2}"));

    let kernel = project.read("board/kernels/r.asc");
    project.write("board/kernels/r.asc", kernel.replace("core.gelu(", "// core.gelu("));
    project.refuses("simulate board -- shapes.csv", "recipes/r.yaml is wrong");
}

/// For each shape, the router's pick, and any whose estimate is the same in single precision.
fn routed(project: &Project, shapes: &[[usize; 3]]) -> Vec<Vec<String>> {
    let mut registry = Registry::new();
    catlass_gen::load(project.path("recipes")).unwrap().register(&mut registry).unwrap();
    let matmul = registry.get_operation("MatMul").unwrap();
    let pick = |&[m, n, k]: &[usize; 3]| {
        let mut npu = Device::timing_only(Soc::named("Ascend910B2").unwrap());
        let [a, b] = [[m, k], [k, n]].map(|it| npu.empty(TensorDesc::new(DType::F16, it)).unwrap());
        let ranked = matmul.explain(&npu, &[&a, &b]).unwrap().candidates;
        let is_close = |time_us: Option<f64>| {
            time_us
                .zip(ranked[0].estimate_us)
                .is_some_and(|(own, best)| (own / best - 1.0).abs() < 1e-5)
        };
        let tied = ranked[1..].iter().take_while(|it| is_close(it.estimate_us));
        Vec::from_iter([&ranked[0]].into_iter().chain(tied).map(|it| it.kernel.name.to_string()))
    };
    shapes.iter().map(pick).collect()
}

#[test]
fn the_launcher_picks_what_the_router_does_and_allocates_nothing() {
    let project = Project::with(&[]);
    for name in ["decode", "f16", "pad", "split_k", "split_tail"] {
        let recipe = fs::read_to_string(format!("recipes/gemm_f16_{name}.yaml")).unwrap();
        project.write(&format!("recipes/{name}.yaml"), recipe);
    }
    project.write(
        "recipes/stream.yaml",
        "{dtype: f16, schedule: stream_k, tile: {l1: [64, 128, 256]}}",
    );
    project.write("recipes/still.yaml", "{dtype: f16, schedule: static, shuffle_k: true}");
    project.write("recipes/strip.yaml", "{dtype: f16, tile: {l1: [32, 256, 128], l1_a_k: full}}");
    project.json("export recipes --out board", 0);
    project.write("board/bench/main.cpp", fs::read("tests/exported/picks.cpp").unwrap());

    let mut random = fastrand::Rng::with_seed(1);
    let mut size = || {
        let any = 2_f64.powf(14.0 * random.f64()) as usize;
        if random.bool() { any.next_multiple_of(128) } else { any }
    };
    let shapes = Vec::from_iter((0..400).map(|_| [size(), size(), size()]));
    let sizes = Vec::from_iter(shapes.as_flattened().iter().map(usize::to_string));
    let shown = project.run(&format!("simulate board -- {}", sizes.join(" ")));
    assert_eq!(shown.status, 0, "{shown:?}");
    let picks = Vec::from_iter(shown.stdout.lines().take(shapes.len()));
    assert_eq!(picks.len(), shapes.len());
    for ((pick, routed), shape) in picks.iter().zip(routed(&project, &shapes)).zip(&shapes) {
        assert!(routed.iter().any(|it| it == pick), "{shape:?}: {pick}, not {routed:?}");
    }
}
