//! What the simulator and the tools skip changes no answer. `CATLASS_CASES` asks for more seeded cases.

use catlass_runtime::boost_comm::Call;
use catlass_runtime::{DType, Device, Report, Soc, TensorDesc};
use fastrand::Rng;
use serde_json::{Value, json};
use test_recipes::pick;

use crate::support::{Case, Problem, Project, cases, random, try_kernel};

/// A timeline makes a device issue, check and queue every instruction.
fn abridged_and_full(case: &Case, cores: usize) -> [Report; 2] {
    [false, true].map(|records| {
        let mut npu = Device::timing_only(case.device().soc().clone());
        npu.set_cores(cores).unwrap();
        records.then(|| npu.record_timelines(1));
        let (call, _) = case.call(&mut npu);
        case.kernel.call(&mut npu, &call).unwrap();
        npu.synchronize().unwrap().pop().unwrap_or_default()
    })
}

#[test]
fn remembered_passages_and_passed_queues_give_the_time_of_every_instruction() {
    let mut compared = 0;
    for seed in 0..cases().unwrap_or(120) {
        let mut random = Rng::with_seed(7000 + seed as u64);
        let recipe = random::recipe(&mut random);
        let Ok(kernel) = try_kernel(&recipe.to_string()) else { continue };
        let mut problem = random::problem(&mut random, &recipe);
        if let Problem::Gemm { sizes: [.., k], .. } = &mut problem
            && recipe["tile"]["l1_a_k"] != "full"
        {
            *k *= 5;
        }
        let case = Case::of(kernel, &recipe.to_string(), problem);
        let [abridged, full] = abridged_and_full(&case, random.usize(1..=6));
        let counts = |it: &Report| {
            [it.instructions, it.traffic.read, it.traffic.written, it.traffic.from_hbm]
        };
        assert_eq!(counts(&abridged), counts(&full), "{recipe}");
        assert!(
            (abridged.time_us - full.time_us).abs() <= 1e-9 * full.time_us,
            "{recipe}: {:?}",
            case.problem
        );
        compared += 1;
    }
    assert!(compared >= 50, "only {compared} recipes were legal");
}

/// A long problem, and a recipe whose schedule repeats itself.
fn long_launch(random: &mut Rng) -> (Value, String) {
    let mut recipe = json!({
        "soc": "small.yaml",
        "dtype": pick(random, &["f16", "f16", "i8", "f32"]),
        "layout": {"b": pick(random, &["row_major", "col_major", "col_major", "zn"])},
        "tile": {"l1": [pick(random, &[32, 64, 128]), pick(random, &[64, 128]), 128]},
        "schedule": pick(random, &["round_robin", "round_robin", "greedy", "split_tail", "stream_k"]),
        "prologue": pick(random, &[&[][..], &["prefetch"]]),
        "shuffle_k": random.bool(),
        "epilogue": pick(random, &[&[][..], &[], &["bias", "relu"], &["residual"]]),
        "swizzle": {"offset": random.usize(1..=4), "along": "auto"},
    });
    let mut size =
        |least: usize, most: usize| random.usize(least..most).next_multiple_of(1 << random.u8(..8));
    let [short, long, k] = [size(200, 700), size(60_000, 90_000), size(500, 1100)];
    let shape = match random.u8(..6) {
        0 => format!("{}x{short}x300x{k}", long / 300),
        1 => {
            recipe["op"] = "grouped_gemm".into();
            format!("{}x500x{k} --groups 200", 200 * short / 2)
        }
        2 => format!("{long}x{short}x{k}"),
        _ => format!("{short}x{long}x{k}"),
    };
    (recipe, format!("--shape {shape} --cores {}", random.usize(3..=8)))
}

#[test]
fn a_time_from_shorter_launches_is_within_half_a_percent_of_the_whole_one() {
    let (mut extrapolated, mut worst) = (0, 0.0_f64);
    let count = cases().unwrap_or(10);
    for seed in 0..count {
        let (recipe, options) = long_launch(&mut Rng::with_seed(seed as u64));
        let soc = "{format: 1, name: Small, extends: Ascend910B2, bytes: {l2: 8388608}}";
        let project = Project::with(&[("r.yaml", &recipe.to_string()), ("small.yaml", soc)]);
        let command = format!("profile r.yaml --advice none {options}");
        let abridged = project.json(&command, 0);
        if abridged["extrapolated"] == false {
            continue;
        }
        let full = project.json(&format!("{command} --csv csv"), 0);
        assert_eq!(full["extrapolated"], false);
        let error = |key: &str| {
            let [ours, whole] =
                [&abridged, &full].map(|it| it.pointer(key).unwrap().as_f64().unwrap());
            (ours / whole - 1.0).abs()
        };
        assert!(error("/time_us") < 0.005, "{recipe} {options}: {}", error("/time_us"));
        for key in ["/instructions", "/pipes/cube", "/pipes/mte2", "/l2_hit"] {
            assert!(error(key) < 0.02, "{recipe} {options}: {key} is off by {}", error(key));
        }
        assert_eq!(project.json(&command, 0)["time_us"], abridged["time_us"]);
        (extrapolated, worst) = (extrapolated + 1, worst.max(error("/time_us")));
    }
    println!("{extrapolated} of {count} were extrapolated, the worst by {:.2} %", 100.0 * worst);
    assert!(extrapolated * 3 >= count, "only {extrapolated} of {count} were extrapolated");
}

#[test]
fn a_warm_launch_that_outgrows_l2_is_only_simulated_on_request() {
    let project = Project::with(&[("r.yaml", "dtype: f16")]);
    let warm_us = |options| {
        project.json(&format!("profile r.yaml --advice none --shape {options}"), 0)["warm_us"]
            .as_f64()
    };
    assert!(warm_us("16x1024x1024").is_some());
    assert!(warm_us("16x32768x4096").is_none());
    assert!(warm_us("16x32768x4096 --cache warm").is_some());
}

/// The most work that any block gets, if each tile in turn goes to the block with the least: the full tiles first.
fn least_loaded(groups: &[usize], n: usize, blocks: usize) -> usize {
    let pieces =
        |size: usize, tile: usize| (0..size).step_by(tile).map(move |start| tile.min(size - start));
    let mut tiles = Vec::from_iter(
        groups
            .iter()
            .flat_map(|&m| pieces(m, 64).flat_map(move |m| pieces(n, 64).map(move |n| [m, n]))),
    );
    tiles.sort_by_key(|&tile| tile != [64, 64]);
    let mut loads = vec![0; blocks];
    for [m, n] in tiles {
        *loads.iter_mut().min().unwrap() += m + n;
    }
    loads.into_iter().max().unwrap()
}

#[test]
fn greedy_shares_out_many_uneven_groups_as_evenly_as_dealing_each_tile_does() {
    let kernel = try_kernel("{op: grouped_gemm, dtype: f16, schedule: greedy, tile: {l1: [64, 64, 64]}, groups: {list: counts}}").unwrap();
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let groups = Vec::from_iter(
            (0..random.usize(20..200)).map(|_| pick(&mut random, &[0, 1, 16, 40, 64, 130, 900])),
        );
        let (m, n, blocks) = (groups.iter().sum(), random.usize(1..2000), random.usize(1..=24));
        let mut npu = Device::timing_only(Soc::named("Ascend910B2").unwrap());
        npu.set_cores(blocks).unwrap();
        let [a, b] = [&[m, 64][..], &[groups.len(), 64, n]]
            .map(|shape| npu.empty(TensorDesc::new(DType::F16, shape)).unwrap());
        let list = npu
            .upload(&Vec::from_iter(groups.iter().map(|&rows| rows as i32)), [groups.len()])
            .unwrap();
        kernel.call(&mut npu, &Call::new(&[&a, &b, &list])).unwrap();
        let report = npu.synchronize().unwrap().pop().unwrap();

        assert_eq!(report.traffic.written, 2 * (m * n) as u64);
        // A tile reads 128 bytes for each of its rows and columns.
        let busiest = report.cores.iter().map(|core| core.bytes_read).max().unwrap() as f64 / 128.0;
        assert!(busiest <= 1.05 * least_loaded(&groups, n, blocks) as f64 + 128.0, "seed {seed}");
    }
}

#[test]
fn every_schedule_finds_its_tiles_among_many_groups() {
    let mut random = Rng::with_seed(3);
    for schedule in ["round_robin", "static", "greedy", "split_k", "stream_k", "split_tail"] {
        for (along, list) in [("m", "counts"), ("m", "cumulative"), ("k", "counts")] {
            let recipe = json!({
                "op": "grouped_gemm", "dtype": "f16", "schedule": schedule, "groups": {"along": along, "list": list},
                "tile": {"l1": [16, 16, 16]}, "prologue": ["prefetch"], "epilogue": ["relu"],
            });
            let groups = Vec::from_iter((0..40).map(|_| pick(&mut random, &[0, 0, 3, 16, 37])));
            let total = groups.iter().sum();
            let sizes = if along == "k" { [20, 40, total] } else { [total, 40, 50] };
            let case = Case::new(
                &recipe.to_string(),
                Problem::Grouped { sizes, groups, along_k: along == "k" },
            );
            let mut npu = case.device();
            npu.set_cores(5).unwrap();
            case.verify_on(&mut npu);
        }
    }
}
