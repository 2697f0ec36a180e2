//! One kernel on one problem, against a reference of plain loops in `f64`.
//!
//! Inputs are small integers, so every sum is exact and a result must equal the reference rounded
//! once. Only a transcendental step gets a tolerance.

use std::collections::BTreeMap;

use catlass_runtime::boost_comm::Call;
use catlass_runtime::kernel::gemm::Gemm;
use catlass_runtime::{DType, Device, Order, Tensor, TensorDesc, bf16, f16};
use serde_json::Value;

/// What surrounds C, and must still do so afterwards.
const GUARD: f64 = -77.0;
const ALPHA: f64 = 2.0;
const BETA: f64 = -0.5;

/// A tensor's elements, with the last axis fastest.
pub type Values = Vec<f64>;

pub struct Case {
    recipe: Value,
    pub kernel: Gemm,
    pub shape: [usize; 3],
    pub inputs: BTreeMap<&'static str, Values>,
    /// The pitches of A and B, where they are not packed.
    pub pitches: [Option<usize>; 2],
}

impl Case {
    /// Seeded inputs for a recipe in YAML.
    pub fn new(recipe: &str, shape: [usize; 3]) -> Self {
        Self::of(super::try_kernel(recipe).unwrap(), recipe, shape)
    }

    pub fn of(kernel: Gemm, recipe: &str, shape @ [m, n, k]: [usize; 3]) -> Self {
        let recipe = serde_yaml::from_str(recipe).unwrap();
        let mut case = Self { recipe, kernel, shape, inputs: BTreeMap::new(), pitches: [None; 2] };
        let mut random = fastrand::Rng::with_seed((m + 3 * n + 7 * k) as u64);
        for (name, [rows, cols]) in case.input_dims() {
            let values = (0..rows * cols).map(|_| f64::from(random.i32(-3..=3)));
            case.inputs.insert(name, values.collect());
        }
        case
    }

    pub fn device(&self) -> Device {
        Device::new(self.recipe["soc"].as_str().unwrap_or("Ascend910B2")).unwrap()
    }

    /// Runs on a whole chip, checks everything, and gives C.
    #[track_caller]
    pub fn verify(&self) -> Values {
        self.verify_on(&mut self.device())
    }

    #[track_caller]
    pub fn verify_on(&self, npu: &mut Device) -> Values {
        let [m, n, _] = self.shape;
        let about = format!("{} at {:?}", self.recipe, self.shape);
        let (call, guarded) = self.call(npu);
        let c = self.kernel.call(npu, &call).unwrap_or_else(|error| panic!("{about}: {error}"));
        npu.synchronize().unwrap_or_else(|error| panic!("{about}: {error}"));

        for (at, value) in download(npu, &guarded).into_iter().enumerate() {
            let inside = (1..=m).contains(&(at / (n + 6))) && (3..n + 3).contains(&(at % (n + 6)));
            assert!(inside || value == GUARD, "{about}: element {at} outside C was written");
        }
        let (got, dtype) = (download(npu, &c), c.dtype());
        for (at, (&got, (wanted, error))) in got.iter().zip(self.reference()).enumerate() {
            let allowed = round(wanted - error, dtype)..=round(wanted + error, dtype);
            let (row, col) = (at / n, at % n);
            assert!(allowed.contains(&got), "{about}: C[{row}, {col}] is {got}, not {wanted}");
        }
        got
    }

    /// Runs, and gives the bits of C without checking them.
    pub fn bits(&self, npu: &mut Device) -> Vec<u64> {
        let (call, guarded) = self.call(npu);
        self.kernel.call(npu, &call).unwrap();
        download(npu, &guarded).into_iter().map(f64::to_bits).collect()
    }

    /// The call, and the larger matrix that its C lies inside.
    pub fn call(&self, npu: &mut Device) -> (Call, Tensor) {
        let [m, n, _] = self.shape;
        let mut call = Call::default();
        for (index, (name, dims)) in self.input_dims().into_iter().enumerate() {
            let pitch = self.pitches.get(index).copied().flatten();
            let desc = TensorDesc::matrix(self.dtype(name), dims, self.order(name), pitch);
            let tensor = upload(npu, desc.unwrap(), &self.inputs[name]);
            match name {
                "a" | "b" => call.inputs.push(tensor),
                _ => call = call.input(name, &tensor),
            }
        }
        if self.inputs.contains_key("c_in") {
            call = call.scalar("alpha", ALPHA as f32).scalar("beta", BETA as f32);
        }
        let desc = TensorDesc::matrix(self.dtype("c"), [m + 2, n + 6], self.order("c"), None);
        let guarded = upload(npu, desc.unwrap(), &vec![GUARD; (m + 2) * (n + 6)]);
        let c = guarded.narrow(0, 1..m + 1).unwrap().narrow(1, 3..n + 3).unwrap();
        (call.output(&c), guarded)
    }

    /// Each step's name, and its numbers.
    fn steps(&self) -> Vec<(&str, &Value)> {
        let steps = self.recipe["epilogue"].as_array().into_iter().flatten();
        let steps = steps.map(|step| match step.as_object().and_then(|map| map.iter().next()) {
            Some((name, numbers)) => (name.as_str(), numbers),
            None => (step.as_str().unwrap(), step),
        });
        steps.collect()
    }

    fn input_dims(&self) -> Vec<(&'static str, [usize; 2])> {
        let [m, n, k] = self.shape;
        let optional = [
            ("bias", "bias", [1, n]),
            ("residual", "residual", [m, n]),
            ("row_scale", "row_scale", [m, 1]),
            ("col_scale", "col_scale", [1, n]),
            ("linear_combination", "c_in", [m, n]),
        ];
        let steps = self.steps();
        let read = optional.into_iter().filter(|input| steps.iter().any(|step| step.0 == input.0));
        let read = read.map(|(_, name, dims)| (name, dims));
        [("a", [m, k]), ("b", [k, n])].into_iter().chain(read).collect()
    }

    fn dtype(&self, name: &str) -> DType {
        let dtype = &self.recipe["dtype"];
        match (dtype[name].as_str(), name) {
            (Some(given), _) => given.parse().unwrap(),
            (None, "a") => dtype.as_str().unwrap().parse().unwrap(),
            (None, "b" | "c") => self.dtype("a"),
            (None, "residual" | "c_in") => self.dtype("c"),
            (None, _) => DType::F32,
        }
    }

    fn order(&self, name: &str) -> Order {
        if self.recipe["layout"][name] == "col_major" { Order::ColMajor } else { Order::RowMajor }
    }

    /// Each element's value, and how far `f32` may be from it.
    fn reference(&self) -> Vec<(f64, f64)> {
        let [m, n, k] = self.shape;
        let (a, b, steps) = (&self.inputs["a"], &self.inputs["b"], self.steps());
        let mut sums = vec![0.0; m * n];
        for (row, sums) in sums.chunks_mut(n.max(1)).enumerate() {
            for (a, b) in a[row * k..][..k].iter().zip(b.chunks(n)) {
                sums.iter_mut().zip(b).for_each(|(sum, b)| *sum += a * b);
            }
        }
        let finish = |(at, sum): (usize, f64)| {
            steps.iter().fold((sum, 0.0), |(x, error): (f64, f64), &(step, numbers)| {
                let number = |value: &Value| value.as_f64().unwrap();
                let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
                let inner = (2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x * x * x);
                let (y, is_exact) = match step {
                    "bias" => (x + self.inputs["bias"][at % n], true),
                    "residual" => (x + self.inputs["residual"][at], true),
                    "row_scale" => (x * self.inputs["row_scale"][at / n], true),
                    "col_scale" => (x * self.inputs["col_scale"][at % n], true),
                    "linear_combination" => (ALPHA * x + BETA * self.inputs["c_in"][at], true),
                    "relu" => (x.max(0.0), true),
                    "leaky_relu" => (if x < 0.0 { x * number(numbers) } else { x }, true),
                    "clamp" => (x.clamp(number(&numbers[0]), number(&numbers[1])), true),
                    "scale" => (x * number(numbers), true),
                    "shift" => (x + number(numbers), true),
                    "gelu" => (x * (1.0 + libm::erf(x / 2.0_f64.sqrt())) / 2.0, false),
                    "gelu_tanh" => (x * (1.0 + inner.tanh()) / 2.0, false),
                    "silu" => (x * sigmoid(x), false),
                    "sigmoid" => (sigmoid(x), false),
                    "tanh" => (x.tanh(), false),
                    _ => panic!("the reference lacks `{step}`"),
                };
                // No step here is steeper than 3.
                let inexact = error > 0.0 || !is_exact;
                (y, if inexact { 3.0 * error + 1e-6 * y.abs().max(1.0) } else { 0.0 })
            })
        };
        sums.into_iter().enumerate().map(finish).collect()
    }
}

fn round(value: f64, dtype: DType) -> f64 {
    match dtype {
        DType::F16 => f16::from_f64(value).into(),
        DType::Bf16 => bf16::from_f64(value).into(),
        _ => f64::from(value as f32),
    }
}

fn upload(npu: &mut Device, desc: TensorDesc, values: &[f64]) -> Tensor {
    fn cast<T>(values: &[f64], to: fn(f64) -> T) -> Vec<T> {
        values.iter().copied().map(to).collect()
    }
    let tensor = npu.empty(desc).unwrap();
    let written = match tensor.dtype() {
        DType::F16 => npu.write(&tensor, &cast(values, f16::from_f64)),
        DType::Bf16 => npu.write(&tensor, &cast(values, bf16::from_f64)),
        _ => npu.write(&tensor, &cast(values, |value| value as f32)),
    };
    written.unwrap();
    tensor
}

fn download(npu: &mut Device, tensor: &Tensor) -> Values {
    fn widened<T: catlass_runtime::Element + Into<f64>>(npu: &mut Device, of: &Tensor) -> Values {
        npu.download::<T>(of).unwrap().into_iter().map(Into::into).collect()
    }
    match tensor.dtype() {
        DType::F16 => widened::<f16>(npu, tensor),
        DType::Bf16 => widened::<bf16>(npu, tensor),
        _ => widened::<f32>(npu, tensor),
    }
}
