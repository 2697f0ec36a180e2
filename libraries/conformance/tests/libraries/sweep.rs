//! Every registered kernel beside its reference. A new one is tested with no further work, and one of a new
//! operator fails until that has a reference.

use catlass_runtime::boost_comm::{Descriptor, OpType, Selection};
use catlass_runtime::{DType, Device, Registry};

use crate::cases::{self, Case};
use crate::draw::{Draw, download, epsilon};

/// The sizes to start from. The long ones show a kernel's tiles, whose edges then join them.
const SIZES: [usize; 12] = [1, 2, 3, 7, 8, 16, 17, 65, 130, 600, 4099, 40_001];

fn sweep(library: &str, soc: &str, dtypes: &[DType], is_tested: impl Fn(&str) -> bool) {
    let registry = crate::registry();
    let rounds = std::env::var("CATLASS_CASES").map_or(18, |count| count.parse().unwrap());
    let kernels = registry.descriptors();
    let kernels =
        kernels.iter().filter(|it| it.library == library && is_tested(it.signature.name()));
    // Those that need several devices are tested with the collectives.
    for kernel in kernels.filter(|it| it.op_type != OpType::Collective) {
        let random =
            fastrand::Rng::with_seed(soc.bytes().chain(kernel.name.bytes()).map(u64::from).sum());
        let mut draw =
            Draw { random, npu: Device::new(soc).unwrap(), dtype: dtypes[0], edges: SIZES.into() };
        for round in 0..rounds {
            // On few cores, each takes its rings round.
            let cores = draw.pick(&[1, 2, 3, draw.npu.soc().cube_cores()]);
            draw.npu.set_cores(cores).unwrap();
            draw.dtype = dtypes[round % dtypes.len()];
            if let Err(problem) = check(&registry, kernel, &mut draw) {
                panic!("{kernel:?}, round {round} on {cores} cores of {soc}: {problem}");
            }
        }
    }
}

fn check(
    registry: &Registry,
    kernel: &Descriptor,
    draw: &mut Draw,
) -> Result<(), Box<dyn std::error::Error>> {
    let selection = Selection::new().backend(&kernel.library).variant(&kernel.name);
    let operation = registry.get_operation(kernel.signature.name())?.selection(selection);
    let Case { mut operation, inputs, expected, slack } =
        cases::draw(kernel.signature.name(), draw, operation);
    let inputs = Vec::from_iter(&inputs);

    let output = operation.plan(&draw.npu, &inputs)?.request().output.clone();
    let takes_any =
        !["KvCacheWrite", "W8A16Quant", "GroupedMatMul"].contains(&kernel.signature.name());
    let target = (takes_any && draw.random.bool())
        .then(|| draw.tensor(output.dtype(), output.shape(), |_| 7.0));
    operation = target.iter().fold(operation, |it, target| it.output(&target.tensor));

    let plan = operation.plan(&draw.npu, &inputs)?;
    plan.tiles().iter().flatten().for_each(|&tile| draw.learn(tile));
    let about = |problem| format!("{problem}\nin {:#?}", plan.request().to_string());
    let y = plan.run(&mut draw.npu, &inputs)?;
    let found = download(&mut draw.npu, &y).map_err(|error| about(error.to_string()))?;
    assert_eq!(y.shape(), expected.shape(), "{plan:?}");
    for (index, (&found, &wanted)) in found.iter().zip(&expected).enumerate() {
        let tiniest = if y.dtype() == DType::F16 { 6e-8 } else { 0.0 };
        let bound = epsilon(y.dtype()) * (wanted.abs() + slack) + slack + tiniest;
        if !((found - wanted).abs() <= bound
            || found == wanted
            || (found.is_nan() && wanted.is_nan()))
        {
            return Err(about(format!("element {index} is {found}, not {wanted} ± {bound}")).into());
        }
    }
    if let Some(target) = target {
        let mut whole = download(&mut draw.npu, &target.whole)?;
        target.places.iter().for_each(|&place| whole[place] = 7.0);
        assert!(whole.iter().all(|&value| value == 7.0), "{plan:?} writes outside its output");
    }
    Ok(())
}

macro_rules! sweeps {
    ($($name:ident: $library:literal, $dtypes:expr;)*) => {
        $(mod $name {
            use super::{DType::*, sweep};

            #[test]
            fn on_a2() {
                sweep($library, "Ascend910B2", &$dtypes, |_| true);
            }

            #[test]
            fn on_the_950() {
                sweep($library, "Ascend950PR", &$dtypes, |_| true);
            }
        })*

        /// The generator's own tests sweep `catlass`, whose kernels each take one kind of request.
        #[test]
        fn no_library_is_left_out() {
            let swept = ["catlass", $($library),*];
            assert!(crate::registry().descriptors().iter().all(|it| swept.contains(&&*it.library)));
        }
    };
}

sweeps! {
    math: "ops-math", [F32, F16, Bf16];
    nn: "ops-nn", [F32, F16, Bf16];
    transformer: "ops-transformer", [F32, F16, Bf16];
    third_party: "custom_quant", [F16, Bf16];
}

#[test]
fn the_910a_has_the_products_and_the_vector_operators() {
    for library in ["ops-math", "ops-nn", "ops-transformer"] {
        let is_tested = |operator: &str| {
            !["Conv2D", "FlashAttention", "MoE", "GroupedMatMul"].contains(&operator)
        };
        sweep(library, "Ascend910A", &[DType::F16], is_tested);
    }
}
