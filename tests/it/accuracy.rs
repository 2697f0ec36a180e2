//! Every recipe that the checker accepts runs right.

use catlass_runtime::{DType, Device, Order, SimdLevel, TensorDesc, f16};

use crate::support::{Case, random, try_kernel};

/// The codes of refusals that the hardware or logic gives to a well-formed recipe.
const REASONS: [&str; 4] = ["E1", "E2", "E3", "E4"];

/// `CATLASS_CASES=20000 cargo test random_recipes` searches further.
#[test]
fn random_recipes_are_right_on_ragged_shapes_or_refused_with_a_reason() {
    let cases: u64 = std::env::var("CATLASS_CASES").map_or(400, |count| count.parse().unwrap());
    let is_accepted = |&seed: &u64| {
        let mut random = fastrand::Rng::with_seed(seed);
        let recipe = random::recipe(&mut random);
        let kernel = match try_kernel(&recipe.to_string()) {
            Err(catlass_gen::Error::Rejected(why))
                if why.codes().all(|code| REASONS.contains(&&code[..2])) =>
            {
                return false;
            }
            kernel => kernel.unwrap_or_else(|error| panic!("{recipe}: {error}")),
        };
        let mut case = Case::of(kernel, &recipe.to_string(), random::problem(&mut random, &recipe));
        let longest = case.problem.shapes().concat().into_iter().max().unwrap();
        case.pitches = [(); 2]
            .map(|()| random.bool().then(|| (longest + random.usize(..9)).next_multiple_of(2)));
        let mut npu = case.device();
        npu.set_cores(random.usize(1..=5)).unwrap();
        case.verify_on(&mut npu);
        true
    };
    let accepted = (0..cases).filter(is_accepted).count() as u64;
    assert!(accepted > cases / 2, "only {accepted} of {cases} recipes were legal");
}

/// Small integers never round, so they cannot tell one order of summing from another.
#[test]
fn inexact_sums_have_the_same_bits_on_any_threads_and_simd_level() {
    for seed in 0..80 {
        let mut random = fastrand::Rng::with_seed(seed);
        let recipe = random::recipe(&mut random);
        let Ok(kernel) = try_kernel(&recipe.to_string()) else { continue };
        let mut case = Case::of(kernel, &recipe.to_string(), random::problem(&mut random, &recipe));
        case.inputs.values_mut().flatten().for_each(|value| *value += random.f64() - 0.5);

        let run = |(threads, level)| {
            let mut npu = case.device();
            npu.set_threads(threads).unwrap();
            npu.set_simd(level);
            (case.bits(&mut npu), npu.elapsed_us())
        };
        let first = run((1, SimdLevel::best()));
        for setting in [3, 2, 1].into_iter().zip(SimdLevel::available()) {
            assert!(run(setting) == first, "{recipe} differs with {setting:?}");
        }
    }
}

#[test]
fn large_and_tiny_tiles_are_right_at_1024_cubed() {
    for tiles in ["l1: 128x256x256, l0: 128x64x64", "l1: 128x128x32, l0: 16x16x16"] {
        let recipe = format!("{{dtype: {{a: f16, c: f32}}, tile: {{{tiles}}}}}");
        Case::new(&recipe, [1024; 3]).verify();
    }
}

#[test]
fn activations_are_right_from_tiny_to_huge_arguments() {
    for step in ["gelu", "gelu_tanh", "silu", "sigmoid", "tanh"] {
        let mut case = Case::new(&format!("{{dtype: f32, epilogue: [{step}]}}"), [4001, 1, 1]);
        let magnitude = |at: i32| f64::from(1.03_f32.powi(at.abs() - 1000));
        let arguments = (-2000..=2000).map(|at: i32| f64::from(at.signum()) * magnitude(at));
        case.inputs.extend([("a", arguments.collect()), ("b", vec![1.0])]);
        case.verify();
    }
}

#[test]
fn a_zero_beta_does_not_read_c_in_and_c_in_may_be_the_output() {
    let kernel = try_kernel("{dtype: f16, epilogue: [linear_combination]}").unwrap();
    let mut npu = Device::new("Ascend910B2").unwrap();
    let one = npu.upload(&[f16::ONE], [1, 1]).unwrap();
    for (old, beta, wanted) in [(f16::NAN, 0.0, 3.0), (f16::from_f32(5.0), 2.0, 13.0)] {
        let c = npu.upload(&[old], [1, 1]).unwrap();
        let call = catlass_runtime::boost_comm::Call::new(&[&one, &one]).input("c_in", &c);
        let call = call.scalar("alpha", 3.0).scalar("beta", beta).output(&c);
        assert_eq!(kernel.call(&mut npu, &call).unwrap().dtype(), DType::F16);
        assert_eq!(npu.download::<f16>(&c).unwrap(), [f16::from_f32(wanted)]);
    }
}

#[test]
fn an_nz_weight_is_the_n_by_k_matrix_in_fractal_nz() {
    let [m, n, k] = [3, 40, 50];
    let weight = |row: usize, col: usize| ((row * 7 + col * 3) % 11) as f32 - 5.0;
    let mut npu = Device::new("Ascend910B2").unwrap();
    let values = Vec::from_iter((0..n * k).map(|at| weight(at / k, at % k)));
    let desc = TensorDesc::matrix(DType::F32, [n, k], Order::Zn, None).unwrap();
    let w = npu.upload_as(&values, desc).unwrap();
    // FRACTAL_NZ of n × k is [k / 8, n / 16, 16, 8] in f32.
    assert_eq!(w.t().desc(), &TensorDesc::matrix(DType::F32, [k, n], Order::Nz, None).unwrap());
    assert_eq!(w.t().desc().strides(), [48 * 8, 8]);

    let x = npu.upload(&Vec::from_iter((0..m * k).map(|at| (at % 5) as f32)), [m, k]).unwrap();
    let kernel = try_kernel("{dtype: f32, layout: {b: nZ}, tile: {l1: 16x16x24}}").unwrap();
    let y = kernel.call(&mut npu, &catlass_runtime::boost_comm::Call::new(&[&x, &w.t()])).unwrap();
    let dot = |at: usize| (0..k).map(|i| ((at / n * k + i) % 5) as f32 * weight(at % n, i)).sum();
    assert_eq!(npu.download::<f32>(&y).unwrap(), Vec::<f32>::from_iter((0..m * n).map(dot)));
}
