//! The router's host time, relative to looking up the same key in a `HashMap`. This is a separate
//! program so that counting allocations does not slow the other benchmarks.

mod rounds;

use std::alloc::System;
use std::collections::HashMap;
use std::fs;
use std::hint::black_box;

use catlass_runtime::boost_comm::{Options, Request, Selection};
use catlass_runtime::kernel::gemm::MATMUL;
use catlass_runtime::{DType, Registry, Soc, TensorDesc};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

use crate::rounds::medians;

#[global_allocator]
static COUNTING: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const CANDIDATES: usize = 100;
const CALLS: usize = 5000;

fn request(m: usize) -> Request {
    let inputs = [[m, 4096], [4096, 4096]].map(|shape| TensorDesc::new(DType::F16, shape));
    Request::new(&MATMUL, &Soc::named("Ascend910B2").unwrap(), inputs.into(), Options::new())
        .unwrap()
}

/// A registry of real kernels, each of which supports every request.
fn registry(recipe: fn(usize) -> String) -> Registry {
    let (folder, mut registry) = (tempfile::tempdir().unwrap(), Registry::new());
    (0..CANDIDATES).for_each(|index| {
        fs::write(folder.path().join(format!("r{index}.yaml")), recipe(index)).unwrap()
    });
    catlass_gen::load(folder.path()).unwrap().register(&mut registry).unwrap();
    registry
}

fn main() {
    let with_ranges: fn(usize) -> String = |index| {
        let m = [index * 1000 + 1, index * 1000 + 1000];
        format!("{{dtype: f16, register: {{prefer: [{{m: {m:?}}}]}}}}")
    };
    let all_alike = |index| {
        format!(
            "{{dtype: f16, tile: {{l1: [{}, {}, 128]}}}}",
            index / 10 * 16 + 16,
            index % 10 * 16 + 16
        )
    };
    let registries = [registry(with_ranges), registry(all_alike)];
    let (selection, known) = (Selection::new(), Vec::from_iter((1..=100).map(request)));
    let choose = |registry: &Registry, request: &Request| {
        drop(black_box(registry.choose("MatMul", request, &selection).unwrap()))
    };

    let map: HashMap<_, _> =
        known.iter().map(|request| ("MatMul", request, &selection)).zip(0..).collect();
    let again = || known.iter().cycle().take(CALLS);
    let fresh = |registry| {
        let (mut rows, mut request) = (known.len()..100_000, request(1));
        Box::new(move || {
            for m in rows.by_ref().take(CALLS) {
                request.output = TensorDesc::new(DType::F16, [m + 1, 4096]);
                request.inputs[0] = request.output.clone();
                choose(registry, &request);
            }
        })
    };
    let cached = registry(with_ranges);
    let [look_up, hit, ranged, alike] = medians([
        Box::new(|| {
            again().for_each(|request| _ = black_box(map[&("MatMul", request, &selection)]))
        }),
        Box::new(|| again().for_each(|request| choose(&cached, request))),
        fresh(&registries[0]),
        fresh(&registries[1]),
    ])
    .map(|seconds| seconds * 1e9 / CALLS as f64);

    let region = Region::new(&INSTRUMENTED_SYSTEM);
    again().for_each(|request| choose(&cached, request));
    let allocations = region.change().allocations;
    println!(
        "a cached route: {hit:.0} ns, {:.2} look-ups of {look_up:.0} ns; {allocations} allocations",
        hit / look_up
    );
    for (time, kind) in [(ranged, "each with its range"), (alike, "that only their estimates rank")]
    {
        println!(
            "a new shape over {CANDIDATES} candidates {kind}: {time:.0} ns, {:.0} look-ups",
            time / look_up
        );
    }

    let region = Region::new(&INSTRUMENTED_SYSTEM);
    for shapes in [0..100_000, 100_000..1_000_000] {
        shapes.clone().for_each(|shape| {
            choose(&cached, &{
                let mut request = request(shape % 100_000 + 1);
                request.cores -= shape / 100_000;
                request
            })
        });
        let change = region.change();
        println!(
            "after {} shapes: {} KiB more",
            shapes.end,
            (change.bytes_allocated as i64 - change.bytes_deallocated as i64) >> 10
        );
    }
}
