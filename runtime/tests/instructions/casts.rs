//! Every cast of every chip, in every mode: `类型转换/Cast.md` and `数据结构/precision_conversion.md`.

use catlass_runtime::Soc;
use catlass_runtime::kernel::isa::*;
use fastrand::Rng;

use crate::rig::*;
use crate::vector::{check, random};

/// Any bits; or a value near a whole number or a half, or near the limit of a narrow type.
fn element(rng: &mut Rng, number: Number) -> u64 {
    let near = f64::from(rng.i32(-600..600)) / pick(rng, &[2.0, 4.0, 0.0091, 1e7])
        + pick(rng, &[0.0, 0.0, 1e-4]);
    match (rng.u8(..3), number.range()) {
        // An i64 keeps to what the reference's f64 holds.
        (0, _) if number == Number::I64 => (rng.i64(..) >> 11) as u64,
        (0, _) => rng.u64(..),
        (_, Some(_)) => near as i64 as u64,
        (_, None) => nearest(number, near),
    }
}

fn to_whole(exact: f64, rounding: Rounding) -> f64 {
    let (below, rest) = (exact.floor(), exact - exact.floor());
    let is_up = match rounding {
        _ if rest == 0.0 || !exact.is_finite() => false,
        Rounding::None | Rounding::Rint => rest > 0.5 || (rest == 0.5 && below % 2.0 != 0.0),
        Rounding::Round => rest > 0.5 || (rest == 0.5 && exact > 0.0),
        Rounding::Floor => false,
        Rounding::Ceil => true,
        Rounding::Trunc => exact < 0.0,
        Rounding::Odd => below % 2.0 == 0.0,
    };
    below + f64::from(u8::from(is_up))
}

/// An integer saturates, and takes NaN as 0. So does a narrow float, in the saturating mode.
pub fn converted(exact: f64, to: Number, rounding: Rounding, saturates: bool) -> u64 {
    if let Some([least, most]) = to.range() {
        return (to_whole(exact, rounding) as i64).clamp(least, most) as u64;
    }
    let raw = rounded(to, exact, rounding);
    match value(to, raw) {
        stored if stored.is_finite() || !saturates || to == Number::F32 => raw,
        _ if exact.is_nan() => 0,
        _ => rounded(to, f64::MAX.copysign(exact), Rounding::Trunc),
    }
}

#[test]
fn every_cast_rounds_as_its_mode_says() {
    let pairs = Vec::from_iter(
        Number::ALL.iter().flat_map(|&from| Number::ALL.iter().map(move |&to| (from, to))),
    );
    let mut done = Vec::new();
    for name in [A2, A5, FIRST] {
        let soc = Soc::named(name).unwrap();
        for (&rounding, &(from, to)) in
            Rounding::ALL.iter().flat_map(|mode| pairs.iter().map(move |pair| (mode, pair)))
        {
            if soc.has(rounding.mnemonic(), Form::Conversion(from, to))
                && !done.contains(&(rounding, from, to))
            {
                done.push((rounding, from, to));
                for_seeds(3, |rng| cast(rng, name, from, to, rounding));
            }
        }
    }
    assert!(done.len() > 100, "{}", done.len());
}

fn cast(rng: &mut Rng, soc: &str, from: Number, to: Number, rounding: Rounding) {
    let (lanes, mut before) = (2048 / from.bits().max(to.bits()), random_bytes(rng, WINDOW));
    let choices = Vec::from_iter((0..300).map(|_| element(rng, from)));
    (0..8 * 4096 / from.bits())
        .for_each(|index| set(&mut before, 0, from.bits(), index, pick(rng, &choices)));
    let scale = nearest(Number::F16, 0.3);
    let mut vector = Vector {
        scalar: scale as u32,
        saturates: rng.bool(),
        ..random(rng, Operation::Cast(to, rounding), from, lanes.min(128))
    };
    if from.bits().min(to.bits()) == 4 || soc == FIRST {
        vector.mask = Mask::of(0xffff_ffff_3c0f_ffff_ffff);
    }
    check(soc, vector, before, [lanes, 0], to, |ub, repeat| {
        for lane in repeat.lanes(0..lanes) {
            let exact = value(from, repeat.get(ub, vector.x, from.bits(), lane));
            let exact = match (from, to) {
                (Number::F32, Number::F32) => to_whole(exact, rounding),
                (Number::I32, Number::F16) => exact * value(to, scale),
                _ => exact,
            };
            repeat.set(
                ub,
                vector.to,
                to.bits(),
                lane,
                converted(exact, to, rounding, vector.saturates),
            );
        }
    });
}
