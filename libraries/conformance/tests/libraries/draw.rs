//! Random sizes at the edges of a kernel's tiles, and random tensors in awkward layouts.

use std::collections::BTreeSet;

use catlass_runtime::{DType, Device, Tensor, bf16, f16};
use ndarray::{ArrayD, Axis, Slice};

pub type Array = ArrayD<f64>;

/// A tensor, and its values on the host.
pub struct Given {
    pub tensor: Tensor,
    pub values: Array,
    /// What it is a view of, and where its elements lie in that.
    pub whole: Tensor,
    pub places: ArrayD<usize>,
}

pub struct Draw {
    pub random: fastrand::Rng,
    pub npu: Device,
    pub dtype: DType,
    pub edges: BTreeSet<usize>,
}

pub fn round(dtype: DType, value: f64) -> f64 {
    match dtype {
        DType::F16 => f16::from_f64(value).into(),
        DType::Bf16 => bf16::from_f64(value).into(),
        DType::F32 => f64::from(value as f32),
        _ => value.trunc(),
    }
}

/// The relative error of one rounding.
pub fn epsilon(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => 2f64.powi(-11),
        DType::Bf16 => 2f64.powi(-8),
        DType::F32 => 2f64.powi(-24),
        _ => 0.0,
    }
}

pub fn upload(npu: &mut Device, dtype: DType, values: &[f64], shape: &[usize]) -> Tensor {
    fn cast<T>(values: &[f64], each: fn(f64) -> T) -> Vec<T> {
        values.iter().map(|&value| each(value)).collect()
    }
    let tensor = match dtype {
        DType::F16 => npu.upload(&cast(values, f16::from_f64), shape),
        DType::Bf16 => npu.upload(&cast(values, bf16::from_f64), shape),
        DType::I32 => npu.upload(&cast(values, |value| value as i32), shape),
        DType::I8 => npu.upload(&cast(values, |value| value as i8), shape),
        _ => npu.upload(&cast(values, |value| value as f32), shape),
    };
    tensor.unwrap()
}

pub fn download(npu: &mut Device, tensor: &Tensor) -> catlass_runtime::Result<Vec<f64>> {
    fn widen<T: Into<f64>>(values: Vec<T>) -> Vec<f64> {
        values.into_iter().map(Into::into).collect()
    }
    match tensor.dtype() {
        DType::F16 => npu.download::<f16>(tensor).map(widen),
        DType::Bf16 => npu.download::<bf16>(tensor).map(widen),
        DType::I32 => npu.download::<i32>(tensor).map(widen),
        DType::I8 => npu.download::<i8>(tensor).map(widen),
        _ => npu.download::<f32>(tensor).map(widen),
    }
}

impl Draw {
    pub fn one_in(&mut self, count: usize) -> bool {
        self.random.usize(..count) == 0
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())]
    }

    /// Takes in the sizes around a tile's.
    pub fn learn(&mut self, tile: usize) {
        self.edges.extend([tile.max(2) - 1, tile, tile + 1, 2 * tile + 3]);
    }

    /// An edge; half the time, one of the larger ones.
    pub fn size(&mut self, most: usize) -> usize {
        let (edges, is_large) =
            (Vec::from_iter(self.edges.range(1..=most.max(1)).copied()), self.random.bool());
        self.pick(&edges[if is_large { edges.len() * 2 / 3 } else { 0 }..])
    }

    /// Edges whose product is at most `budget`.
    pub fn sizes<const N: usize>(&mut self, budget: usize) -> [usize; N] {
        self.shape_of(N, budget).try_into().unwrap()
    }

    /// Likewise, of any rank from `least`.
    pub fn shape(&mut self, least: usize, budget: usize) -> Vec<usize> {
        let rank = self.random.usize(least..=4);
        self.shape_of(rank, budget)
    }

    fn shape_of(&mut self, rank: usize, mut budget: usize) -> Vec<usize> {
        let mut next = |left: usize| {
            let most = if self.random.bool() {
                budget
            } else {
                (budget as f64).powf(1.0 / left as f64) as usize
            };
            let size = self.size(most);
            budget /= size;
            size
        };
        let mut shape = Vec::from_iter((1..=rank).rev().map(&mut next));
        self.random.shuffle(&mut shape);
        shape
    }

    /// A shape that broadcasts to this one.
    pub fn narrower(&mut self, shape: &[usize], kept: usize) -> Vec<usize> {
        if self.random.bool() {
            return shape.to_vec();
        }
        let (free, rest) = shape.split_at(shape.len() - kept);
        let free = free[self.random.usize(..=free.len())..].iter();
        let free = Vec::from_iter(free.map(|&extent| if self.one_in(3) { 1 } else { extent }));
        [&free, rest].concat()
    }

    /// Between -2 and 2.
    pub fn floats(&mut self, shape: &[usize]) -> Given {
        self.tensor(self.dtype, shape, |random| random.f64() * 4.0 - 2.0)
    }

    /// Dense half the time, and otherwise with its axes in any order, and perhaps with gaps.
    pub fn tensor(
        &mut self,
        dtype: DType,
        shape: &[usize],
        value: impl Fn(&mut fastrand::Rng) -> f64,
    ) -> Given {
        let (mut order, mut steps) = (Vec::from_iter(0..shape.len()), vec![[0, 1]; shape.len()]);
        if self.random.bool() && !shape.is_empty() {
            if self.random.bool() {
                self.random.shuffle(&mut order);
            }
            steps[self.random.usize(..shape.len())] = self.pick(&[[0, 1], [1, 1], [1, 1], [0, 2]]);
        }
        self.laid_out(dtype, shape, &order, &steps, value)
    }

    pub fn dense(
        &mut self,
        dtype: DType,
        shape: &[usize],
        value: impl Fn(&mut fastrand::Rng) -> f64,
    ) -> Given {
        self.laid_out(
            dtype,
            shape,
            &Vec::from_iter(0..shape.len()),
            &vec![[0, 1]; shape.len()],
            value,
        )
    }

    /// Each axis has its place in memory, and a first index and a step.
    fn laid_out(
        &mut self,
        dtype: DType,
        shape: &[usize],
        order: &[usize],
        steps: &[[usize; 2]],
        value: impl Fn(&mut fastrand::Rng) -> f64,
    ) -> Given {
        let mut stored = vec![0; shape.len()];
        (0..shape.len())
            .for_each(|axis| stored[order[axis]] = steps[axis][0] + shape[axis] * steps[axis][1]);
        let count = stored.iter().product();
        let all = Vec::from_iter((0..count).map(|_| round(dtype, value(&mut self.random))));
        let whole = upload(&mut self.npu, dtype, &all, &stored);

        let mut places =
            ArrayD::from_shape_vec(stored, (0..count).collect()).unwrap().permuted_axes(order);
        let mut tensor = whole.permute(order).unwrap();
        for (axis, &[first, step]) in steps.iter().enumerate() {
            places.slice_axis_inplace(Axis(axis), Slice::from(first..).step_by(step as isize));
            tensor = tensor
                .narrow(axis, first..tensor.shape()[axis])
                .unwrap()
                .step_by(axis, step)
                .unwrap();
        }
        let places = places.as_standard_layout().into_owned();
        Given { tensor, values: places.map(|&place| all[place]), whole, places }
    }

    pub fn indices(&mut self, values: &[usize], shape: &[usize]) -> Tensor {
        upload(
            &mut self.npu,
            DType::I32,
            &Vec::from_iter(values.iter().map(|&it| it as f64)),
            shape,
        )
    }
}
