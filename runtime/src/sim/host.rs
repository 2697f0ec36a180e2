//! The copies between tensors and the host, which has their values with the last axis fastest.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use catlass_base::{DType, Error, Order, Result, TensorDesc};
use half::{bf16, f16};

use super::tensor::Tensor;
use super::values::nibble;
use crate::sim::{e8m0, f4e2m1, f8e4m3, f8e5m2};

/// A host type that tensors can hold. `f32` also serves [`DType::Hf32`], and `i8` [`DType::I4`].
pub trait Element: bytemuck::Pod + Send + Sync + sealed::Sealed {
    /// The type on the device.
    const DTYPE: DType;

    /// The nearest value to `number`, with ties to even. An integer type takes whole numbers only.
    #[doc(hidden)]
    fn nearest(number: f64) -> Self;

    /// The value, which is exact unless an `i64` needs more than 53 bits.
    fn to_f64(self) -> f64;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($host:ty => $dtype:ident, $nearest:expr, $widened:expr;)*) => {$(
        impl sealed::Sealed for $host {}
        impl Element for $host {
            const DTYPE: DType = DType::$dtype;

            #[inline]
            fn nearest(number: f64) -> Self {
                $nearest(number)
            }

            #[inline]
            fn to_f64(self) -> f64 {
                $widened(self)
            }
        }
    )*};
}

elements! {
    f32 => F32, |number| number as f32, f64::from;
    f16 => F16, |number| f16::from_f32(round_to_odd(number)), f64::from;
    bf16 => Bf16, |number| bf16::from_f32(round_to_odd(number)), f64::from;
    f8e4m3 => F8e4m3, |number| f8e4m3::from_f32(round_to_odd(number)), f64::from;
    f8e5m2 => F8e5m2, |number| f8e5m2::from_f32(round_to_odd(number)), f64::from;
    f4e2m1 => F4e2m1, |number| f4e2m1::from_f32(round_to_odd(number)), f64::from;
    e8m0 => E8m0, |number| e8m0::from_f32(round_to_odd(number)), f64::from;
    i32 => I32, |number| number as i32, f64::from;
    i64 => I64, |number| number as i64, |number| number as f64;
    i8 => I8, |number| number as i8, f64::from;
}

/// Calls a generic function with the [`Element`] type that holds a [`DType`] on the host.
#[doc(hidden)]
#[macro_export]
macro_rules! for_element {
    ($dtype:expr, $($function:ident)::+($($argument:expr),*)) => {
        match $dtype {
            $crate::DType::F32 | $crate::DType::Hf32 => $($function)::+::<f32>($($argument),*),
            $crate::DType::F16 => $($function)::+::<$crate::f16>($($argument),*),
            $crate::DType::Bf16 => $($function)::+::<$crate::bf16>($($argument),*),
            $crate::DType::F8e4m3 => $($function)::+::<$crate::f8e4m3>($($argument),*),
            $crate::DType::F8e5m2 => $($function)::+::<$crate::f8e5m2>($($argument),*),
            $crate::DType::F4e2m1 => $($function)::+::<$crate::f4e2m1>($($argument),*),
            $crate::DType::E8m0 => $($function)::+::<$crate::e8m0>($($argument),*),
            $crate::DType::I32 => $($function)::+::<i32>($($argument),*),
            $crate::DType::I64 => $($function)::+::<i64>($($argument),*),
            $crate::DType::I8 | $crate::DType::I4 => $($function)::+::<i8>($($argument),*),
        }
    };
}

/// After this, rounding to a narrower type gives what rounding the original once would.
#[inline]
fn round_to_odd(exact: f64) -> f32 {
    let nearest = exact as f32;
    match f64::from(nearest).partial_cmp(&exact) {
        _ if nearest.to_bits() & 1 == 1 => nearest,
        Some(std::cmp::Ordering::Less) => nearest.next_up(),
        Some(std::cmp::Ordering::Greater) => nearest.next_down(),
        _ => nearest,
    }
}

/// Packs a row-major `rows` × `cols` matrix as [`Order::Zn`], padded with zeros to whole fractals:
/// the bytes that a board takes. [`Device::upload_as`](crate::sim::Device::upload_as) packs the same way.
///
/// ```
/// let packed = catlass_runtime::pack_zn(&[1.0_f32, 2.0, 3.0, 4.0], [2, 2])?;
/// assert_eq!((packed.len(), packed[1], packed[8]), (16 * 8, 2.0, 3.0));
/// # Ok::<(), catlass_runtime::Error>(())
/// ```
pub fn pack_zn<T: Element>(values: &[T], [rows, cols]: [usize; 2]) -> Result<Vec<T>> {
    let desc = TensorDesc::matrix(T::DTYPE, [rows, cols], Order::Zn, None)?;
    check_values(&desc, values)?;
    let mut packed = vec![T::zeroed(); desc.steps(1) * desc.strides()[1]];
    for_each_line(&desc, 0, |line| line.store(&mut packed, values));
    Ok(packed)
}

fn check_type<T: Element>(dtype: DType) -> Result<()> {
    match (T::DTYPE, dtype) {
        (DType::F32, DType::Hf32) | (DType::I8, DType::I4) => Ok(()),
        (ours, _) if ours == dtype => Ok(()),
        (ours, _) => Err(Error::Invalid(format!("the tensor holds {dtype}, not {ours}"))),
    }
}

fn check_room<T: Element>(desc: &TensorDesc, values: &[T]) -> Result<()> {
    check_type::<T>(desc.dtype())?;
    let (wanted, given) = (desc.elements(), values.len());
    if given != wanted {
        return Err(Error::Invalid(format!("{desc} takes {wanted} values, not {given}")));
    }
    Ok(())
}

fn check_values<T: Element>(desc: &TensorDesc, values: &[T]) -> Result<()> {
    check_room(desc, values)?;
    let small: &[i8] = if desc.dtype() == DType::I4 { cast_slice(values) } else { &[] };
    match small.iter().find(|value| !(-8..8).contains(*value)) {
        Some(value) => Err(Error::Invalid(format!("i4 holds -8 to 7, not {value}"))),
        None => Ok(()),
    }
}

impl Tensor {
    /// Stores `values`, if the device keeps any for this tensor.
    pub(crate) fn scatter<T: Element>(&self, values: &[T]) -> Result<()> {
        if !self.allocation.has_values {
            return Ok(());
        }
        check_values(&self.desc, values)?;
        let (mut stored, mut written) = (self.allocation.values_mut(), self.allocation.written());
        for_each_line(&self.desc, self.offset, |line| {
            if self.dtype().bits() == 4 {
                let values: &[u8] = cast_slice(values);
                for (at, host) in line.stored().zip(line.on_host()) {
                    let (byte, shift) = (&mut stored[at / 2], at % 2 * 4);
                    *byte = (*byte & !(0xf << shift)) | ((values[host] & 0xf) << shift);
                }
            } else {
                line.store(cast_slice_mut(&mut stored), values);
            }
            written.insert(line.bytes(&self.desc));
        });
        Ok(())
    }

    /// Zeroes the padding of a blocked tensor's last strips.
    pub(crate) fn clear_padding(&self) {
        let width = self.dtype().per_block();
        if self.desc.blocked_axis().is_none_or(|axis| self.desc.shape()[axis].is_multiple_of(width))
        {
            return;
        }
        let (mut stored, mut written) = (self.allocation.values_mut(), self.allocation.written());
        for_each_line(&self.desc, self.offset, |line| {
            let padding = self.dtype().bytes(line.stored().end)..line.bytes(&self.desc).end;
            stored[padding.clone()].fill(0);
            written.insert(padding);
        });
    }

    pub(crate) fn gather<T: Element>(&self) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); self.desc.elements()];
        self.gather_into(&mut values).map(|()| values)
    }

    pub(crate) fn gather_into<T: Element>(&self, values: &mut [T]) -> Result<()> {
        check_room(&self.desc, values)?;
        let (stored, written) = (self.allocation.values(), self.allocation.written());
        let mut gap = None;
        for_each_line(&self.desc, self.offset, |line| {
            gap = gap.or_else(|| written.first_gap(line.bytes(&self.desc)));
            if self.dtype().bits() == 4 {
                // Only an integer's sign fills the rest of its byte.
                let kept = if self.dtype().is_integer() { -1 } else { 0xf };
                let values: &mut [i8] = cast_slice_mut(values);
                for (at, host) in line.stored().zip(line.on_host()) {
                    values[host] = nibble(&stored, at) & kept;
                }
                return;
            }
            let stored = &cast_slice::<_, T>(&stored)[line.stored()];
            if line.host_step == 1 {
                values[line.host..][..line.count].copy_from_slice(stored);
            } else {
                line.on_host().zip(stored).for_each(|(host, value)| values[host] = *value);
            }
        });
        match gap.map(|byte| byte - self.offset) {
            None => Ok(()),
            Some(byte) => {
                Err(Error::Invalid(format!("nothing has written byte {byte} of {}", self.desc)))
            }
        }
    }
}

/// Visits a tensor that starts at byte `offset`, in runs that are contiguous on the device.
fn for_each_line(desc: &TensorDesc, offset: usize, mut visit: impl FnMut(Line)) {
    if desc.elements() == 0 {
        return;
    }
    let (shape, strides) = (desc.shape(), desc.strides());
    let dense = TensorDesc::new(DType::I8, shape);
    let host = dense.strides();
    let contiguous = (0..shape.len()).rfind(|&axis| strides[axis] == 1 && shape[axis] > 1);
    let along = desc.blocked_axis().or(contiguous);
    let run = if desc.blocked_axis().is_some() {
        desc.dtype().per_block()
    } else {
        along.map_or(1, |axis| shape[axis])
    };
    let unit = |axis| if Some(axis) == along { run } else { 1 };
    let steps: Vec<usize> = (0..shape.len()).map(|axis| shape[axis].div_ceil(unit(axis))).collect();

    for mut number in 0..steps.iter().product() {
        let (start, host_step) =
            (offset * 8 / desc.dtype().bits(), along.map_or(1, |axis| host[axis]));
        let mut line = Line { start, count: 1, host: 0, host_step };
        for axis in (0..shape.len()).rev() {
            let step = number % steps[axis];
            line.start += step * strides[axis];
            line.host += step * unit(axis) * host[axis];
            if Some(axis) == along {
                line.count = run.min(shape[axis] - step * run);
            }
            number /= steps[axis];
        }
        visit(line);
    }
}

/// `count` elements from `start` on the device, which lie `host_step` apart from `host` on the host.
struct Line {
    start: usize,
    count: usize,
    host: usize,
    host_step: usize,
}

impl Line {
    fn stored(&self) -> Range<usize> {
        self.start..self.start + self.count
    }

    fn on_host(&self) -> impl Iterator<Item = usize> {
        (self.host..).step_by(self.host_step)
    }

    /// A block counts whole: its padding is zero.
    fn bytes(&self, desc: &TensorDesc) -> Range<usize> {
        let dtype = desc.dtype();
        let count = if desc.blocked_axis().is_some() { dtype.per_block() } else { self.count };
        self.start * dtype.bits() / 8..dtype.bytes(self.start + count)
    }

    fn store<T: Copy>(&self, stored: &mut [T], values: &[T]) {
        let stored = &mut stored[self.stored()];
        if self.host_step == 1 {
            stored.copy_from_slice(&values[self.host..][..self.count]);
        } else {
            stored.iter_mut().zip(self.on_host()).for_each(|(to, host)| *to = values[host]);
        }
    }
}
