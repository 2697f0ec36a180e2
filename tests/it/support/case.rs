//! One kernel on one problem, against a reference of plain loops in `f64`.
//!
//! Inputs are small integers, so every sum is exact and a result must equal the reference rounded
//! once. Only a transcendental step gets a tolerance.

use std::collections::BTreeMap;

use catlass_runtime::boost_comm::Call;
use catlass_runtime::kernel::gemm::Gemm;
use catlass_runtime::{DType, Device, ImageLayout, Order, Tensor, TensorDesc};
use serde_json::Value;

use super::Problem;
use super::numbers::{Values, download, round, upload};
use super::steps::{ALPHA, BETA, apply};
use test_recipes::INPUTS;

/// What surrounds C, and must still do so afterwards. Every type holds it.
const GUARD: f64 = -80.0;

pub struct Case {
    recipe: Value,
    pub kernel: Gemm,
    pub problem: Problem,
    pub inputs: BTreeMap<&'static str, Values>,
    /// The pitches of A and B, where they are not packed.
    pub pitches: [Option<usize>; 2],
}

impl Case {
    /// Seeded inputs for a recipe in YAML.
    pub fn new(recipe: &str, problem: impl Into<Problem>) -> Self {
        Self::of(super::try_kernel(recipe).unwrap(), recipe, problem)
    }

    pub fn of(kernel: Gemm, recipe: &str, problem: impl Into<Problem>) -> Self {
        let (recipe, problem) = (serde_yaml::from_str(recipe).unwrap(), problem.into());
        let mut random =
            fastrand::Rng::with_seed(problem.shapes().concat().iter().sum::<usize>() as u64);
        let mut case =
            Self { recipe, kernel, problem, inputs: BTreeMap::new(), pitches: [None; 2] };
        for (name, shape) in case.input_shapes() {
            let values = (0..shape.iter().product()).map(|_: usize| f64::from(random.i32(-3..=3)));
            case.inputs.insert(name, values.collect());
        }
        case
    }

    pub fn device(&self) -> Device {
        let soc = &self.recipe["soc"];
        Device::new(
            soc.as_array()
                .and_then(|list| list.last())
                .unwrap_or(soc)
                .as_str()
                .unwrap_or("Ascend910B2"),
        )
        .unwrap()
    }

    /// Runs on a whole chip, checks everything, and gives C.
    #[track_caller]
    pub fn verify(&self) -> Values {
        self.verify_on(&mut self.device())
    }

    #[track_caller]
    pub fn verify_on(&self, npu: &mut Device) -> Values {
        let about = format!(
            "{} on {} cores, pitches {:?}, {:?}",
            self.recipe,
            npu.cores(),
            self.pitches,
            self.problem
        );
        let (call, guarded) = self.call(npu);
        let c = self.kernel.call(npu, &call).unwrap_or_else(|error| panic!("{about}: {error}"));
        npu.synchronize().unwrap_or_else(|error| panic!("{about}: {error}"));

        let (got, saturates) = (download(npu, &c), self.recipe["overflow"] == "saturate");
        let written = |values: &[f64]| values.iter().filter(|&&value| value != GUARD).count();
        assert_eq!(
            written(&download(npu, &guarded)),
            written(&got),
            "{about}: something outside C was written"
        );
        for (at, (&got, (wanted, error))) in got.iter().zip(self.reference()).enumerate() {
            let [low, high] =
                [wanted - error, wanted + error].map(|value| round(value, c.dtype(), saturates));
            let overflows = low.is_nan() || high.is_nan();
            let is_right = (low..=high).contains(&got)
                || (overflows && (got.is_nan() || got == low || got == high));
            assert!(is_right, "{about}: element {at} of C is {got}, not {wanted}");
        }
        got
    }

    /// Runs, and gives the bits of C without checking them.
    pub fn bits(&self, npu: &mut Device) -> Vec<u64> {
        let (call, guarded) = self.call(npu);
        self.kernel.call(npu, &call).unwrap();
        download(npu, &guarded).into_iter().map(f64::to_bits).collect()
    }

    /// The call, and the larger tensor that its C lies inside.
    pub fn call(&self, npu: &mut Device) -> (Call, Tensor) {
        let mut call = Call::default();
        for (index, (name, shape)) in self.input_shapes().into_iter().enumerate() {
            let tensor = upload(
                npu,
                self.describe(name, &shape, self.pitches.get(index).copied().flatten()),
                &self.inputs[name],
            );
            match name {
                "a" | "b" => call.inputs.push(tensor),
                _ => call = call.input(name, &tensor),
            }
        }
        if self.inputs.contains_key("c_in") {
            call = call.scalar("alpha", ALPHA as f32).scalar("beta", BETA as f32);
        }

        let [.., shape] = self.problem.shapes();
        let mut margins = vec![(shape.len() - 2, 1), (shape.len() - 1, 3)];
        match &self.problem {
            Problem::Gemm { .. } => {}
            Problem::Grouped { groups, .. } => {
                let has_counts = self.recipe["groups"]["list"] == "counts";
                let entry = |group: usize| {
                    groups[if has_counts { group } else { 0 }..=group].iter().sum::<usize>() as i32
                };
                call.inputs.push(
                    npu.upload(&(0..groups.len()).map(entry).collect::<Vec<_>>(), [groups.len()])
                        .unwrap(),
                );
            }
            Problem::Conv(conv) => {
                call = call
                    .option("strides", conv.strides)
                    .option("pads", conv.pads)
                    .option("dilations", conv.dilations);
                margins = vec![(0, 1)];
            }
        }
        let mut larger = shape.clone();
        margins.iter().for_each(|&(axis, margin)| larger[axis] += 2 * margin);
        let guarded =
            upload(npu, self.describe("c", &larger, None), &vec![GUARD; larger.iter().product()]);
        let c = margins.iter().fold(guarded.clone(), |c, &(axis, margin)| {
            c.narrow(axis, margin..margin + shape[axis]).unwrap()
        });
        (call.output(&c), guarded)
    }

    fn group(&self) -> Option<usize> {
        self.recipe["quant"]["group"].as_u64().map(|group| group as usize)
    }

    fn input_shapes(&self) -> Vec<(&'static str, Vec<usize>)> {
        let ([a, b, c], [m, n]) = (self.problem.shapes(), self.problem.sides());
        let mut shapes = vec![("a", a), ("b", b.clone())];
        for name in ["b_scale", "b_zero"]
            .into_iter()
            .filter(|&name| name == "b_scale" || self.recipe["dtype"][name].is_string())
        {
            shapes.extend(self.group().map(|group| {
                (name, [&b[..b.len() - 2], &[b[b.len() - 2].div_ceil(group), n]].concat())
            }));
        }
        let epilogue = self.recipe["epilogue"].to_string();
        for (name, _, extent) in INPUTS.into_iter().filter(|(_, word, _)| epilogue.contains(word)) {
            shapes.push((
                name,
                match (extent, &self.problem) {
                    ([true, true], _) => c.clone(),
                    ([true, false], _) => vec![m],
                    (_, Problem::Grouped { groups, .. }) => vec![groups.len(), n],
                    _ => vec![n],
                },
            ));
        }
        shapes
    }

    fn dtype(&self, name: &str) -> DType {
        let dtype = &self.recipe["dtype"];
        match (dtype[name].as_str(), name) {
            (Some(given), _) => given.parse().unwrap(),
            (None, "a") => dtype.as_str().unwrap().parse().unwrap(),
            (None, "b") => self.dtype("a"),
            (None, "c" | "b_scale") if self.dtype("a").bits() == 16 => self.dtype("a"),
            (None, "bias") if self.recipe["epilogue"][0] != "bias" => DType::F32,
            (None, "c" | "bias") if self.dtype("a").is_integer() => DType::I32,
            (None, "residual" | "c_in" | "gate") => self.dtype("c"),
            (None, _) => DType::F32,
        }
    }

    fn describe(&self, name: &str, shape: &[usize], pitch: Option<usize>) -> TensorDesc {
        let operand = if matches!(name, "residual" | "c_in" | "gate") { "c" } else { name };
        let (layout, dtype) = (&self.recipe["layout"], self.dtype(name));
        match (layout[operand].as_str().or(layout.as_str()), &self.problem) {
            _ if operand.len() > 1 => Ok(TensorDesc::new(dtype, shape)),
            (layout, Problem::Conv(_)) => {
                let named = ImageLayout::ALL
                    .iter()
                    .find(|known| known.to_string() == layout.unwrap_or("nchw"));
                Ok(TensorDesc::image(dtype, shape.try_into().unwrap(), *named.unwrap()))
            }
            (Some("col_major"), _) => TensorDesc::matrix(dtype, shape, Order::ColMajor, pitch),
            (Some("zn"), _) => TensorDesc::matrix(dtype, shape, Order::Zn, pitch),
            (Some("nz"), _) => TensorDesc::matrix(dtype, shape, Order::Nz, pitch),
            _ => TensorDesc::matrix(dtype, shape, Order::RowMajor, pitch),
        }
        .unwrap()
    }

    /// Each element's value, and how far `f32` may be from it.
    fn reference(&self) -> Vec<(f64, f64)> {
        let (mut b, [_, shape_b, _], [_, n]) =
            (self.inputs["b"].clone(), self.problem.shapes(), self.problem.sides());
        if let Some(group) = self.group() {
            let k = shape_b[shape_b.len() - 2];
            for (at, value) in b.iter_mut().enumerate() {
                let factor = (at / n / k * k.div_ceil(group) + at / n % k / group) * n + at % n;
                *value = (*value - self.inputs.get("b_zero").map_or(0.0, |zeros| zeros[factor]))
                    * self.inputs["b_scale"][factor];
            }
        }
        let steps = self.recipe["epilogue"].as_array().map_or(&[][..], Vec::as_slice);
        let finish = |(at, element): (usize, Option<([usize; 3], f64)>)| {
            let Some(([product, row, col], sum)) = element else { return (GUARD, 0.0) };
            let input = |name: &str| {
                let values = &self.inputs[name];
                match INPUTS.iter().find(|input| input.0 == name).unwrap().2 {
                    [true, true] => values[at],
                    [true, false] => values[row],
                    _ => values[(product * n + col) % values.len()],
                }
            };
            steps.iter().fold((sum, 0.0), |(x, error): (f64, f64), step| {
                let (y, is_exact) = apply(step, x, input);
                // No step here is steeper than 4.
                (
                    y,
                    if error > 0.0 || !is_exact {
                        4.0 * error + 1.5e-6 * y.abs().max(1.0)
                    } else {
                        0.0
                    },
                )
            })
        };
        self.problem.sums(&self.inputs["a"], &b).into_iter().enumerate().map(finish).collect()
    }
}
