//! The kernel API's calls that become several instructions, on each generation, against their definitions.

use catlass_runtime::kernel::isa::{Number, Rounding};
use catlass_runtime::kernel::*;
use catlass_runtime::{HazardKind, Soc};
use fastrand::Rng;

use crate::casts::converted;
use crate::rig::*;

/// The bytes of UB for each matrix.
const ROOM: usize = 48 << 10;

/// A matrix inside a wider one, whose other elements a call must leave alone.
#[derive(Clone, Copy, Debug)]
struct Matrix {
    local: Local,
    start: usize,
    pitch: usize,
    number: Number,
}

impl Matrix {
    fn new(rng: &mut Rng, index: usize, dtype: DType, [rows, cols]: [usize; 2]) -> Self {
        let spare = (ROOM / rows - dtype.bytes(cols).next_multiple_of(32)) / 32;
        let wide = cols + dtype.per_block() * pick(rng, &[0, 0, 1, spare]).min(spare);
        let local = Slots::new(Space::Ub, Layout::Rows, dtype, rows, wide)
            .at(index * ROOM)
            .slot(0, rows, wide);
        let pitch = dtype.bytes(wide).next_multiple_of(32);
        Self {
            local: local.block(0, 0, rows, cols),
            start: index * ROOM,
            pitch,
            number: Number::of(dtype),
        }
    }

    /// A source of the target's shape, or one row or column or element of it.
    fn source(rng: &mut Rng, index: usize, dtype: DType, shape: [usize; 2]) -> Self {
        let shape = shape.map(|size| if rng.u8(..4) == 0 { 1 } else { size });
        Self::new(rng, index, dtype, shape)
    }

    fn places(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.local.rows())
            .flat_map(move |row| (0..self.local.cols()).map(move |col| (row, col)))
    }

    fn raw(self, ub: &[u8], row: usize, col: usize) -> u64 {
        let (row, col) = (row % self.local.rows(), col % self.local.cols());
        get(ub, self.start + row * self.pitch, self.number.bits(), col)
    }

    fn get(self, ub: &[u8], row: usize, col: usize) -> f64 {
        value(self.number, self.raw(ub, row, col))
    }

    fn set_all(self, ub: &mut [u8], mut element: impl FnMut(usize, usize) -> u64) {
        for (row, col) in self.places() {
            set(ub, self.start + row * self.pitch, self.number.bits(), col, element(row, col));
        }
    }

    /// Fills it with small whole numbers, which every order of addition sums exactly.
    fn randomise(self, rng: &mut Rng, ub: &mut [u8]) {
        let choices = Vec::from_iter(
            (-2..=2).map(|it| converted(it.into(), self.number, Rounding::Rint, false)),
        );
        self.set_all(ub, |_, _| pick(rng, &choices));
    }
}

/// Shapes that reach each way of cutting: narrow, tall past 255 repeats, long past 255 repeats, ragged.
fn shape(rng: &mut Rng) -> [usize; 2] {
    match rng.u8(..6) {
        0 => [rng.usize(1..=300), rng.usize(1..=9)],
        1 => [rng.usize(1..=3), rng.usize(2000..=4000)],
        2 => [16 * rng.usize(1..=5), 64 * rng.usize(1..=2)],
        _ => [rng.usize(1..=70), rng.usize(1..=150)],
    }
}

fn setting(rng: &mut Rng) -> (&'static str, Vec<u8>) {
    (pick(rng, &[A2, A5, FIRST]), random_bytes(rng, 3 * ROOM))
}

#[test]
fn element_wise_calls() {
    type Case = (fn(&mut Core, Local, Local, Local), fn(f64, f64, f64) -> f64);
    let cases: [Case; 9] = [
        (|core, to, x, y| core.sub(to, x, y), |x, y, _| x - y),
        (|core, to, x, y| core.equal(to, x, y), |x, y, _| f64::from(u8::from(x == y))),
        (|core, to, x, y| core.greater(to, x, y), |x, y, _| f64::from(u8::from(x > y))),
        (|core, to, x, _| core.mask(to, x, 7.0), |x, _, old| if x == 0.0 { 7.0 } else { old }),
        (|core, to, x, _| core.max_scalar(to, x, 1.0), |x, _, _| x.max(1.0)),
        (
            |core, to, x, _| core.leaky_relu(to, x, 0.25),
            |x, _, _| if x < 0.0 { x / 4.0 } else { x },
        ),
        (|core, to, x, _| core.axpy(to, x, 3.0), |x, _, old| old + 3.0 * x),
        (|core, to, _, _| core.fill(to, 5.0), |_, _, _| 5.0),
        (|core, to, _, y| core.greater(to, to, y), |_, y, old| f64::from(u8::from(old > y))),
    ];
    for_seeds(250, |rng| {
        let ((soc, mut ub), dtype, shape) =
            (setting(rng), pick(rng, &[DType::F32, DType::F16]), shape(rng));
        let (index, to) = (rng.usize(..cases.len()), Matrix::new(rng, 0, dtype, shape));
        let ([x, y], (call, wanted)) =
            ([1, 2].map(|index| Matrix::source(rng, index, dtype, shape)), cases[index]);
        [to, x, y].iter().for_each(|it| it.randomise(rng, &mut ub));
        let (got, before) =
            (in_ub(soc, &ub, move |core| call(core, to.local, x.local, y.local)), ub.clone());
        let results = Vec::from_iter((-40..=40).map(|it| nearest(to.number, f64::from(it) / 4.0)));
        to.set_all(&mut ub, |row, col| {
            let [x, y, old] = [x, y, to].map(|it| it.get(&before, row, col));
            results[(4.0 * wanted(x, y, old) + 40.0) as usize]
        });
        assert_same(&got, &ub, to.number, 0, &(soc, index, to, x, y));
    });
}

#[test]
fn casts_round_once() {
    use DType::*;
    for_seeds(300, |rng| {
        let ((soc, mut ub), shape, saturates) = (setting(rng), shape(rng), rng.bool());
        let chip = Soc::named(soc).unwrap();
        let narrow = pick(rng, &[F16, Bf16, I32, I8, I4, F8e4m3, F8e5m2]);
        let (from, dtype) = pick(
            rng,
            &[
                (narrow, F32),
                (F32, narrow),
                (narrow, narrow),
                (narrow, if narrow.bits() <= 8 { F16 } else { F32 }),
            ],
        );
        if !chip.vector_reads(from) || !(chip.vector_writes(dtype) || (from == dtype && from != I4))
        {
            return;
        }
        let (to, x) = (Matrix::new(rng, 0, dtype, shape), Matrix::source(rng, 1, from, shape));
        // Near halves, a second rounding to nearest would go the other way.
        let near_half = |rng: &mut Rng| {
            (rng.i32(-300..300) as f32 + 0.5 + pick(rng, &[-1e-4, 0.0, 1e-4])).to_bits().into()
        };
        let choices = Vec::from_iter((0..256).map(|code| match from {
            F32 if code % 2 == 0 => near_half(rng),
            _ if from.bits() <= 8 => code,
            _ => rng.u64(..),
        } & (u64::MAX >> (64 - from.bits()))));
        x.set_all(&mut ub, |_, _| pick(rng, &choices));
        let got = in_ub(soc, &ub, move |core| {
            core.set_saturation(saturates);
            core.cast(to.local, x.local);
        });
        let wanted = |&raw: &u64| {
            if from == dtype {
                raw
            } else {
                converted(value(x.number, raw), to.number, Rounding::Rint, saturates)
            }
        };
        let (results, before) = (
            std::collections::HashMap::<u64, u64>::from_iter(
                choices.iter().map(|it| (*it, wanted(it))),
            ),
            ub.clone(),
        );
        to.set_all(&mut ub, |row, col| results[&x.raw(&before, row, col)]);
        assert_same(&got, &ub, to.number, 0, &(soc, saturates, to, x));
    });
}

#[test]
fn transpositions() {
    for_seeds(120, |rng| {
        let (soc, mut ub) = setting(rng);
        let dtype = pick(
            rng,
            &[DType::F32, DType::F16, DType::I8, if soc == FIRST { DType::I32 } else { DType::I4 }],
        );
        let [rows, cols] =
            [0; 2].map(|_| if rng.bool() { 32 * rng.usize(1..=3) } else { rng.usize(1..=100) });
        let rows = rows.next_multiple_of(dtype.per_byte());
        let (to, x) =
            (Matrix::new(rng, 0, dtype, [cols, rows]), Matrix::new(rng, 1, dtype, [rows, cols]));
        let (got, before) =
            (in_ub(soc, &ub, move |core| core.transpose(to.local, x.local)), ub.clone());
        to.set_all(&mut ub, |row, col| x.raw(&before, col, row));
        assert_same(&got, &ub, Number::U8, 0, &(soc, to, x));
    });
}

#[test]
fn row_reductions_and_ramps() {
    for_seeds(120, |rng| {
        let ((soc, mut ub), dtype, shape) =
            (setting(rng), pick(rng, &[DType::F32, DType::F16]), shape(rng));
        let (sums, x) = (rng.bool(), Matrix::new(rng, 1, dtype, shape));
        let (to, ramp) = (
            Matrix::new(rng, 0, dtype, [shape[0], 1]),
            Matrix::new(rng, 2, dtype, [shape[0], shape[1].min(300)]),
        );
        x.randomise(rng, &mut ub);
        let before = ub.clone();
        let got = in_ub(soc, &ub, move |core| {
            if sums {
                core.row_sum(to.local, x.local)
            } else {
                core.row_max(to.local, x.local)
            }
            core.ramp(ramp.local, -3.0);
        });
        to.set_all(&mut ub, |row, _| {
            let elements = (0..shape[1]).map(|col| x.get(&before, row, col));
            nearest(
                to.number,
                if sums { elements.sum() } else { elements.fold(f64::MIN, f64::max) },
            )
        });
        let steps =
            Vec::from_iter((0..ramp.local.cols()).map(|col| nearest(to.number, col as f64 - 3.0)));
        ramp.set_all(&mut ub, |_, col| steps[col]);
        assert_same(&got, &ub, to.number, 0, &(soc, sums, to, x));
    });
}

/// `NPU架构版本2201.md` keeps 8 KiB of UB for Ascend C's own calls. It only counts for a kernel that makes one.
#[test]
fn the_end_of_ub_is_only_reserved_for_a_kernel_that_needs_scratch() {
    let slots = Slots::new(Space::Ub, Layout::Rows, DType::F32, 8, 64);
    let (first, last) = (slots.slot(0, 8, 64), slots.at((192 << 10) - slots.end()).slot(0, 8, 64));
    let case = move |fills_ub: bool, repeats_a_column: bool| {
        run(A2, On::Vector, [&[], &[]], move |core, _, _| {
            let other = if fills_ub { last } else { slots.at(slots.end()).slot(0, 8, 64) };
            core.fill(other, 1.0);
            core.abs(first, if repeats_a_column { other.block(0, 0, 8, 1) } else { other });
        })
    };
    passed(case(true, false));
    passed(case(false, true));
    only(case(true, true), HazardKind::OutOfBounds, "needs the last 8192 bytes of UB as scratch");
}

/// `LoadDataWithTranspose.md` and `K-方向对齐约束.md`.
#[test]
fn a_transposing_load_needs_room_for_whole_squares() {
    let cases = [
        (
            DType::I8,
            Space::L0b,
            [Layout::Zn, Layout::Nz],
            [32, 80],
            "room for 32×96: 3072 bytes, and there are 2560",
        ),
        (
            DType::F32,
            Space::L0a,
            [Layout::Nz, Layout::Zz],
            [16, 8],
            "room for 16×16: 1024 bytes, and there are 512",
        ),
    ];
    for (dtype, space, [staged, layout], [rows, cols], says) in cases {
        let matrix =
            move |space, layout| Slots::new(space, layout, dtype, rows, cols).slot(0, rows, cols);
        let found = run(A2, On::Cube, [&[], &[]], move |core, _, _| {
            core.load(matrix(space, layout), matrix(Space::L1, staged))
        });
        only(found, HazardKind::OutOfBounds, says);
    }
}
