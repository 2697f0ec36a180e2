//! One repeat's arithmetic. Floats are computed in `f32` and rounded once to their type, using only
//! operations that IEEE 754 defines exactly, so every host gives the same bits.

use bytemuck::cast as reinterpret;
use catlass_base::DType;

use super::{Register, Registers};
use crate::sim::isa::{
    Fold, Group, Math, Number, REPEAT_BYTES, Relation, Results, Rounding, Vector,
};
use crate::sim::values::convert::{Format, first, lanes, put, widen};
use crate::sim::values::elementary::{exp, ln};
use crate::sim::values::number;
use crate::sim::values::simd::{Floats, Simd};

/// A register's elements as `f32`, sixteen at a time.
type Wide = [Floats; 8];

#[inline(always)]
fn greater_of(x: f32, y: f32) -> f32 {
    if x < y || y.is_nan() { y } else { x }
}

#[inline(always)]
fn lesser_of(x: f32, y: f32) -> f32 {
    if x > y || y.is_nan() { y } else { x }
}

/// The first `count` lanes of `result` become `math` of the sources.
#[inline(always)]
pub(super) fn math(
    simd: impl Simd,
    vector: &Vector,
    math: Math,
    count: usize,
    registers: Registers,
) {
    let (result, x, y) = registers;
    match (math, vector.number) {
        (Math::Duplicate, _) => *result = *y,
        (Math::Copy, _) => *result = *x,
        (Math::Not, _) => result.0 = std::array::from_fn(|byte| !x.0[byte]),
        (Math::And, _) => result.0 = std::array::from_fn(|byte| x.0[byte] & y.0[byte]),
        (Math::Or, _) => result.0 = std::array::from_fn(|byte| x.0[byte] | y.0[byte]),
        (_, Number::F32) => {
            floats(simd, Format::new(DType::F32, false), math, count, (result, x, y))
        }
        (_, Number::F16) => {
            floats(simd, Format::new(DType::F16, vector.saturates), math, count, (result, x, y));
        }
        (_, number) => integers(vector, number, math, (result, x, y)),
    }
}

#[inline(always)]
fn floats(simd: impl Simd, format: Format, math: Math, count: usize, (result, x, y): Registers) {
    let (dtype, bytes) = (format.dtype, format.dtype.bytes(16));
    for start in (0..REPEAT_BYTES).step_by(bytes).take(count.div_ceil(16)) {
        let (x, y) = (widen(simd, dtype, &x.0[start..]), widen(simd, dtype, &y.0[start..]));
        let old = widen(simd, dtype, &result.0[start..]);
        macro_rules! each {
            (|$x:tt, $y:tt, $old:tt| $result:expr) => {
                lanes(
                    #[inline(always)]
                    |lane| {
                        let ($x, $y, $old) = (x[lane], y[lane], old[lane]);
                        $result
                    },
                )
            };
        }
        let values = match math {
            Math::Abs => each!(|x, _, _| x.abs()),
            Math::Exp => each!(|x, _, _| exp(x)),
            Math::Ln => each!(|x, _, _| ln(x)),
            Math::Sqrt => each!(|x, _, _| x.sqrt()),
            Math::Rsqrt => each!(|x, _, _| 1.0 / x.sqrt()),
            Math::Reciprocal => each!(|x, _, _| 1.0 / x),
            Math::Relu => each!(|x, _, _| greater_of(x, 0.0)),
            Math::Add | Math::Adds => each!(|x, y, _| x + y),
            Math::Sub => each!(|x, y, _| x - y),
            Math::Mul | Math::Muls => each!(|x, y, _| x * y),
            Math::Div => each!(|x, y, _| x / y),
            Math::Max | Math::Maxs => each!(|x, y, _| greater_of(x, y)),
            Math::Min | Math::Mins => each!(|x, y, _| lesser_of(x, y)),
            Math::AddRelu => each!(|x, y, _| greater_of(x + y, 0.0)),
            Math::SubRelu => each!(|x, y, _| greater_of(x - y, 0.0)),
            Math::LeakyRelu => each!(|x, y, _| if x < 0.0 { x * y } else { x }),
            Math::Axpy | Math::MulAddDst => each!(|x, y, old| x.mul_add(y, old)),
            Math::FusedMulAdd => each!(|x, y, old| x.mul_add(old, y)),
            Math::MulAddRelu => each!(|x, y, old| greater_of(x.mul_add(old, y), 0.0)),
            Math::Duplicate | Math::Copy | Math::Not | Math::And | Math::Or => x,
            Math::ShiftLeft | Math::ShiftRight => x,
        };
        format.narrow(simd, values, &mut result.0[start..][..bytes]);
    }
}

/// Arithmetic on integers, which wraps. Those that only floats have copy `x`; no chip lists them.
#[inline(never)]
fn integers(vector: &Vector, number: Number, math: Math, (result, x, y): Registers) {
    macro_rules! in_type {
        ($type:ty) => {{
            const COUNT: usize = REPEAT_BYTES / size_of::<$type>();
            let [x, y]: [[$type; COUNT]; 2] = reinterpret([x.0, y.0]);
            macro_rules! each {
                ($function:expr) => {
                    std::array::from_fn(|lane| $function(x[lane], y[lane]))
                };
            }
            let values: [$type; COUNT] = match math {
                Math::Add | Math::Adds => each!(<$type>::wrapping_add),
                Math::Sub => each!(<$type>::wrapping_sub),
                Math::Mul | Math::Muls => each!(<$type>::wrapping_mul),
                Math::Max | Math::Maxs => each!(<$type>::max),
                Math::Min | Math::Mins => each!(<$type>::min),
                Math::Relu => x.map(|x| x.max(0)),
                Math::AddRelu => each!(|x: $type, y| x.wrapping_add(y).max(0)),
                Math::SubRelu => each!(|x: $type, y| x.wrapping_sub(y).max(0)),
                Math::ShiftLeft => x.map(|x| x.unbounded_shl(vector.scalar)),
                Math::ShiftRight => x.map(|x| x.unbounded_shr(vector.scalar)),
                _ => x,
            };
            result.0 = reinterpret(values);
        }};
    }
    match number {
        Number::I16 => in_type!(i16),
        Number::U16 => in_type!(u16),
        Number::U32 => in_type!(u32),
        _ => in_type!(i32),
    }
}

#[inline(always)]
pub(super) fn cast(
    simd: impl Simd,
    vector: &Vector,
    (to, rounding): (Number, Rounding),
    count: usize,
    (result, x, _): Registers,
) {
    // The value passes through f32, which must not round it twice.
    let from = vector.number;
    let is_once = from != to && to != Number::I4 && (from != Number::I32 || to == Number::F32);
    let is_nearest = matches!(rounding, Rounding::None | Rounding::Rint);
    let Some((source, target)) = from.dtype().zip(to.dtype()).filter(|_| is_once && is_nearest)
    else {
        return cast_by_lanes(vector, (to, rounding), count, result, x);
    };
    let format = Format::new(target, vector.saturates);
    for lane in (0..count).step_by(16) {
        let values = widen(simd, source, &x.0[source.bytes(lane)..]);
        format.narrow(simd, values, &mut result.0[target.bytes(lane)..][..target.bytes(16)]);
    }
}

#[inline(never)]
fn cast_by_lanes(
    vector: &Vector,
    (to, rounding): (Number, Rounding),
    count: usize,
    result: &mut Register,
    x: &Register,
) {
    let from = vector.number;
    for lane in 0..count {
        let value = number::decode(from, number::get(&x.0, from.bits(), lane));
        let value = match (from, to) {
            (Number::F32, Number::F32) => number::round(value, rounding),
            (Number::I32, Number::F16) => value * number::decode(to, vector.scalar.into()),
            _ => value,
        };
        number::set(
            &mut result.0,
            to.bits(),
            lane,
            number::encode(to, value, rounding, vector.saturates),
        );
    }
}

/// All lanes of an f16 or f32 register.
#[inline(always)]
fn widen_all(simd: impl Simd, number: Number, register: &Register) -> Wide {
    let mut wide = [[0.0; 16]; 8];
    if number == Number::F16 {
        for (wide, halves) in wide.iter_mut().zip(register.0.as_chunks().0) {
            *wide = simd.widen_f16(halves);
        }
    } else {
        wide[..4].copy_from_slice(&reinterpret::<_, [Floats; 4]>(register.0));
    }
    wide
}

#[inline(always)]
pub(super) fn compare(
    simd: impl Simd,
    vector: &Vector,
    relation: Relation,
    (result, x, y): Registers,
) {
    let number = vector.number;
    let (wide_x, wide_y) = (widen_all(simd, number, x), widen_all(simd, number, y));
    for (index, (x, y)) in wide_x.iter().zip(&wide_y).enumerate().take(vector.lanes() / 16) {
        let holds = match relation {
            _ if number == Number::I32 => lanes(|lane| x[lane].to_bits() == y[lane].to_bits()),
            Relation::Lt => lanes(|lane| x[lane] < y[lane]),
            Relation::Gt => lanes(|lane| x[lane] > y[lane]),
            Relation::Eq => lanes(|lane| x[lane] == y[lane]),
            Relation::Le => lanes(|lane| x[lane] <= y[lane]),
            Relation::Ge => lanes(|lane| x[lane] >= y[lane]),
            Relation::Ne => lanes(|lane| x[lane] != y[lane]),
        };
        let bits = (0..16).fold(0, |bits, lane| bits | u16::from(holds[lane]) << lane);
        put(bits.to_le_bytes(), &mut result.0[2 * index..]);
    }
}

/// Combines neighbours, level by level, rounding each sum to the type.
#[inline(always)]
pub(super) fn reduce(
    simd: impl Simd,
    vector: &Vector,
    (fold, group): (Fold, Group),
    mask: u128,
    (result, x, _): Registers,
) {
    let (number, count) = (vector.number, vector.lanes());
    let dtype = if number == Number::F16 { DType::F16 } else { DType::F32 };
    let format = Format::new(dtype, vector.saturates);
    let mut wide = widen_all(simd, number, x);
    let identity = match fold {
        Fold::Sum => -0.0,
        Fold::Max => f32::NEG_INFINITY,
        Fold::Min => f32::INFINITY,
    };
    for lane in
        (0..count).filter(|lane| mask != u128::MAX >> (128 - count) && mask >> lane & 1 == 0)
    {
        wide.as_flattened_mut()[lane] = identity;
    }
    let results = match group {
        Group::Pair => count / 2,
        Group::Block => 8,
        Group::Repeat(_) => 1,
    };
    let (given, mut left) = (wide, count);
    while left > results {
        left /= 2;
        for index in 0..left.div_ceil(16) {
            let pairs: [[f32; 2]; 16] = reinterpret([wide[2 * index], wide[2 * index + 1]]);
            let values = match fold {
                Fold::Sum => lanes(|lane| pairs[lane][0] + pairs[lane][1]),
                Fold::Max => lanes(|lane| greater_of(pairs[lane][0], pairs[lane][1])),
                Fold::Min => lanes(|lane| lesser_of(pairs[lane][0], pairs[lane][1])),
            };
            let bytes = &mut result.0[dtype.bytes(16 * index)..];
            format.narrow(simd, values, bytes);
            wide[index] = widen(simd, dtype, bytes);
        }
    }
    if let Group::Repeat(order) = group
        && !matches!(order, Results::Value | Results::Running)
    {
        add_index(number, order, mask, given.as_flattened(), wide[0][0], result);
    }
}

/// The index is that of the first element with the value that `result` starts with.
#[inline(never)]
fn add_index(
    number: Number,
    order: Results,
    mask: u128,
    given: &[f32],
    best: f32,
    result: &mut Register,
) {
    let is_best = |&lane: &usize| given[lane] == best || given[lane].is_nan();
    let index =
        (0..given.len()).filter(|lane| mask >> lane & 1 == 1).find(is_best).unwrap_or(0) as u64;
    let (bits, value) = (number.bits(), u32::from_le_bytes(*first(&result.0)).into());
    let [low, high] = match order {
        Results::ValueIndex | Results::Value | Results::Running => [value, index],
        Results::IndexValue => [index, value],
        Results::Index => [index, 0],
    };
    number::set(&mut result.0, bits, 0, low);
    number::set(&mut result.0, bits, 1, high);
}
