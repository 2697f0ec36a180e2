//! The vector instructions, with random strides and masks. `SIMD计算说明/高维切分.md` and `掩码.md` say
//! where an element is, and each instruction's own page what becomes of it.

use catlass_runtime::Soc;
use catlass_runtime::kernel::isa::Number::{F16, F32, I16, I32, U8, U16, U32};
use catlass_runtime::kernel::isa::*;
use fastrand::Rng;

use crate::rig::*;

/// Where the bits of a selection and the table of a gather lie.
const SIDE: usize = 12 << 10;

/// The types that A2 has an instruction for.
fn types_of(mnemonic: Mnemonic) -> Vec<Number> {
    let soc = Soc::named(A2).unwrap();
    Number::ALL.iter().copied().filter(|&number| soc.has(mnemonic, Form::Type(number))).collect()
}

/// A window of elements, floats among which are mostly moderate, and often equal.
fn window(rng: &mut Rng, number: Number) -> Vec<u8> {
    let mut bytes = random_bytes(rng, WINDOW);
    if number.range().is_none() {
        let mut choices = Vec::from_iter((0..40).map(|_| nearest(number, 8.0 * rng.f64() - 3.0)));
        choices.push(nearest(number, pick(rng, &[0.0, f64::INFINITY, f64::NAN, 1.0, 2.0, 3.0])));
        (0..8 * WINDOW / number.bits())
            .for_each(|index| set(&mut bytes, 0, number.bits(), index, pick(rng, &choices)));
    }
    bytes
}

/// An instruction whose three operands each keep to 4 KiB of the window.
pub fn random(rng: &mut Rng, operation: Operation, number: Number, lanes: usize) -> Vector {
    let mut source = |offset: u32| Blocks {
        offset: offset + 32 * rng.u32(..4),
        block_stride: rng.u32(..=2),
        repeat_stride: rng.u32(..=16),
        step: 32 * rng.u32(..50),
    };
    let (x, y, block_stride) = (source(0), source(4096), rng.u32(1..=2));
    let to = Blocks {
        offset: 8192,
        block_stride,
        repeat_stride: 8 * block_stride + rng.u32(..3),
        step: 2048,
    };
    let mask = match rng.u8(..4) {
        0 => Mask::of(u128::MAX),
        1 => Mask::of(u128::MAX >> (128 - rng.usize(1..=lanes))),
        2 => Mask::of(rng.u128(..) & rng.u128(..) & rng.u128(..) | 1 << rng.usize(..lanes)),
        _ => Mask::Count(rng.u32(1..=3 * lanes as u32)),
    };
    Vector {
        to,
        x,
        y,
        mask,
        repeat_times: rng.u32(1..=3),
        count: rng.u32(1..=2),
        ..plain_vector(operation, number)
    }
}

/// One repeat of one instruction of a run.
#[derive(Clone, Copy)]
pub struct Repeat {
    pub turn: usize,
    pub index: usize,
    mask: u128,
}

impl Repeat {
    pub fn all(vector: &Vector, lanes: usize) -> Vec<Self> {
        let masks: Vec<u128> = match vector.mask {
            Mask::Bits([low, high]) => {
                vec![u128::from(low) + (u128::from(high) << 64); vector.repeat_times as usize]
            }
            Mask::Count(count) => (0..count as usize)
                .step_by(lanes)
                .map(|first| u128::MAX >> (128 - lanes.min(count as usize - first)))
                .collect(),
        };
        let of_turn =
            |turn| masks.iter().enumerate().map(move |(index, &mask)| Self { turn, index, mask });
        (0..vector.count as usize).flat_map(of_turn).collect()
    }

    pub fn lanes(self, among: std::ops::Range<usize>) -> impl Iterator<Item = usize> {
        among.filter(move |lane| self.mask >> lane & 1 == 1)
    }

    /// A lane's block, and its index in that.
    fn place(self, blocks: Blocks, bits: usize, lane: usize) -> (usize, usize) {
        let block = self.index * blocks.repeat_stride as usize
            + lane * bits / 256 * blocks.block_stride as usize;
        (self.start(blocks) + 32 * block, lane % (256 / bits))
    }

    fn start(self, blocks: Blocks) -> usize {
        blocks.offset as usize + self.turn * blocks.step as usize
    }

    pub fn get(self, ub: &[u8], blocks: Blocks, bits: usize, lane: usize) -> u64 {
        let (block, index) = self.place(blocks, bits, lane);
        get(ub, block, bits, index)
    }

    pub fn set(self, ub: &mut [u8], blocks: Blocks, bits: usize, lane: usize, value: u64) {
        let (block, index) = self.place(blocks, bits, lane);
        set(ub, block, bits, index, value);
    }
}

/// Runs the instruction on `before`, and compares with what `reference` makes of each repeat.
pub fn check(
    soc: &str,
    vector: Vector,
    before: Vec<u8>,
    [lanes, ulps]: [usize; 2],
    result: Number,
    mut reference: impl FnMut(&mut [u8], Repeat),
) {
    let (got, mut wanted) = (in_ub(soc, &before, move |core| core.issue(vector)), before);
    Repeat::all(&vector, lanes).into_iter().for_each(|repeat| reference(&mut wanted, repeat));
    assert_same(&got, &wanted, result, ulps as u64, &vector);
}

fn without_count(vector: Vector) -> Vector {
    if matches!(vector.mask, Mask::Count(_)) {
        Vector { mask: Mask::of(5), ..vector }
    } else {
        vector
    }
}

fn on_floats(math: Math, [x, y, old]: [f64; 3]) -> f64 {
    let relu = |x: f64| if x < 0.0 { 0.0 } else { x };
    match math {
        Math::Duplicate => y,
        Math::Copy => x,
        Math::Abs => x.abs(),
        Math::Exp => x.exp(),
        Math::Ln => x.ln(),
        Math::Sqrt => x.sqrt(),
        Math::Rsqrt => x.sqrt().recip(),
        Math::Reciprocal => x.recip(),
        Math::Relu => relu(x),
        Math::Add | Math::Adds => x + y,
        Math::Sub => x - y,
        Math::Mul | Math::Muls => x * y,
        Math::Div => x / y,
        Math::Max | Math::Maxs | Math::Min | Math::Mins if x.is_nan() || y.is_nan() => f64::NAN,
        Math::Max | Math::Maxs => x.max(y),
        Math::Min | Math::Mins => x.min(y),
        Math::AddRelu => relu(x + y),
        Math::SubRelu => relu(x - y),
        Math::LeakyRelu => x * if x < 0.0 { y } else { 1.0 },
        Math::Axpy | Math::MulAddDst => x * y + old,
        Math::FusedMulAdd => x * old + y,
        Math::MulAddRelu => relu(x * old + y),
        Math::Not | Math::And | Math::Or | Math::ShiftLeft | Math::ShiftRight => unreachable!(),
    }
}

fn on_integers(math: Math, number: Number, [x, y]: [i128; 2]) -> i128 {
    let wrapped = |sum: i128| whole(number, sum as u64 & (u64::MAX >> (64 - number.bits())));
    match math {
        Math::Duplicate => y,
        Math::Copy => x,
        Math::Not => !x,
        Math::And => x & y,
        Math::Or => x | y,
        Math::ShiftLeft => x << y,
        Math::ShiftRight => x >> y,
        Math::Relu => x.max(0),
        Math::Add | Math::Adds => x + y,
        Math::Sub => x - y,
        Math::Mul | Math::Muls => x * y,
        Math::Max | Math::Maxs => x.max(y),
        Math::Min | Math::Mins => x.min(y),
        Math::AddRelu => wrapped(x + y).max(0),
        Math::SubRelu => wrapped(x - y).max(0),
        other => unreachable!("no chip has {other:?} for integers"),
    }
}

#[test]
fn element_wise_arithmetic() {
    for &math in Math::ALL {
        for number in types_of(math.mnemonic()) {
            for_seeds(6, |rng| {
                let (bits, before) = (number.bits(), window(rng, number));
                let shifts = matches!(math, Math::ShiftLeft | Math::ShiftRight);
                let scalar =
                    if shifts { rng.u64(..=bits as u64) } else { get(&before, 0, bits, 0) };
                let vector = Vector {
                    scalar: scalar as u32,
                    ..random(rng, Operation::Math(math), number, 2048 / bits)
                };
                let is_exact = !matches!(math, Math::Exp | Math::Ln | Math::Rsqrt)
                    && (bits == 32 || !format!("{:?}", math.reads()).starts_with("Target"));
                check(
                    A2,
                    vector,
                    before,
                    [2048 / bits, if is_exact { 0 } else { 3 }],
                    number,
                    |ub, repeat| {
                        for lane in repeat.lanes(0..2048 / bits) {
                            let [x, y, old] = [vector.x, vector.y, vector.to]
                                .map(|blocks| repeat.get(ub, blocks, bits, lane));
                            let y = if matches!(math.reads(), Reads::Two | Reads::TargetAndTwo) {
                                y
                            } else {
                                scalar
                            };
                            let result = match number.range() {
                                None => nearest(
                                    number,
                                    on_floats(math, [x, y, old].map(|raw| value(number, raw))),
                                ),
                                Some(_) => {
                                    on_integers(math, number, [x, y].map(|raw| whole(number, raw)))
                                        as u64
                                }
                            };
                            repeat.set(ub, vector.to, bits, lane, result);
                        }
                    },
                );
            });
        }
    }
}

/// `Compare.md`: on A2 the mask has no effect.
#[test]
fn compare() {
    use Relation::*;
    for_seeds(100, |rng| {
        let (number, with_scalar) = (pick(rng, &[F16, F32, I32]), rng.bool());
        let relation = if number == I32 { Eq } else { pick(rng, &[Lt, Gt, Eq, Le, Ge, Ne]) };
        let (bits, lanes, before) = (
            number.bits(),
            2048 / number.bits(),
            window(rng, if number == I32 { F32 } else { number }),
        );
        let operation = if with_scalar {
            Operation::CompareScalar(relation)
        } else {
            Operation::Compare(relation)
        };
        let scalar = get(&before, 0, bits, 0);
        let vector = Vector {
            scalar: scalar as u32,
            ..without_count(random(rng, operation, number, lanes))
        };
        check(A2, vector, before, [lanes, 0], U8, |ub, repeat| {
            for lane in 0..lanes {
                let y = if with_scalar { scalar } else { repeat.get(ub, vector.y, bits, lane) };
                let [x, y] =
                    [repeat.get(ub, vector.x, bits, lane), y].map(|raw| value(number, raw));
                let holds = match relation {
                    Lt => x < y,
                    Gt => x > y,
                    Eq => x == y,
                    Le => x <= y,
                    Ge => x >= y,
                    Ne => x != y,
                };
                set(ub, repeat.start(vector.to), 1, repeat.index * lanes + lane, holds.into());
            }
        });
    });
}

#[test]
fn select() {
    for_seeds(100, |rng| {
        let (number, choice) =
            (pick(rng, &[F16, F32]), pick(rng, &[Choice::SameBits, Choice::Scalar, Choice::Each]));
        let (bits, lanes, scalar) = (number.bits(), 2048 / number.bits(), rng.u16(..));
        let operation = Operation::Select { choice, bits: SIDE as u32, step: 64 };
        let vector = Vector { scalar: scalar.into(), ..random(rng, operation, number, lanes) };
        check(A2, vector, random_bytes(rng, WINDOW), [lanes, 0], U8, |ub, repeat| {
            for lane in repeat.lanes(0..lanes) {
                let before = if choice == Choice::SameBits { 0 } else { repeat.index * lanes };
                let element = match get(ub, SIDE + 64 * repeat.turn, 1, before + lane) {
                    1 => repeat.get(ub, vector.x, bits, lane),
                    _ if choice == Choice::Scalar => scalar.into(),
                    _ => repeat.get(ub, vector.y, bits, lane),
                };
                repeat.set(ub, vector.to, bits, lane, element);
            }
        });
    });
}

/// `ReducePairElem.md`, `ReduceDataBlock.md` and `ReduceRepeat.md`: neighbours combine as a binary tree.
#[test]
fn reductions() {
    fn tree(number: Number, fold: Fold, elements: &[Option<f64>]) -> Option<f64> {
        let (left, right) = match elements {
            [only] => return *only,
            _ => elements.split_at(elements.len() / 2),
        };
        let (Some(x), Some(y)) = (tree(number, fold, left), tree(number, fold, right)) else {
            return tree(number, fold, left).or(tree(number, fold, right));
        };
        let math = [Math::Add, Math::Max, Math::Min][fold as usize];
        Some(value(number, nearest(number, on_floats(math, [x, y, 0.0]))))
    }
    for_seeds(200, |rng| {
        let (number, fold) =
            (pick(rng, &[F16, F32]), pick(rng, &[Fold::Sum, Fold::Max, Fold::Min]));
        let results = [Results::Value, Results::ValueIndex, Results::IndexValue, Results::Index];
        let group = match fold {
            Fold::Sum => pick(rng, &[Group::Pair, Group::Block, Group::Repeat(Results::Value)]),
            _ if rng.u8(..4) == 0 => Group::Block,
            _ => Group::Repeat(pick(rng, &results)),
        };
        let (bits, lanes) = (number.bits(), 2048 / number.bits());
        let mut vector = random(rng, Operation::Reduce(fold, group), number, lanes);
        vector.to.repeat_stride = rng.u32(1..=3);
        check(A2, vector, window(rng, number), [lanes, 0], number, |ub, repeat| {
            let mut elements = vec![None; lanes];
            repeat.lanes(0..lanes).for_each(|lane| {
                elements[lane] = Some(value(number, repeat.get(ub, vector.x, bits, lane)))
            });
            let of_groups = |size| {
                Vec::from_iter(
                    elements
                        .chunks(size)
                        .map(|it| tree(number, fold, it).map(|it| nearest(number, it))),
                )
            };
            let best = tree(number, fold, &elements);
            let index = elements
                .iter()
                .position(|it| it.is_some_and(|it| it.is_nan() || Some(it) == best))
                .map(|it| it as u64);
            let best = of_groups(lanes)[0];
            let written = match group {
                Group::Pair => of_groups(2),
                Group::Block => of_groups(lanes / 8),
                Group::Repeat(Results::Value | Results::Running) => vec![best],
                Group::Repeat(Results::ValueIndex) => vec![best, index],
                Group::Repeat(Results::IndexValue) => vec![index, best],
                Group::Repeat(Results::Index) => [index, Some(0)][..32 / bits].to_vec(),
            };
            let first = repeat.index * vector.to.repeat_stride as usize * written.len();
            for (place, element) in written.iter().enumerate() {
                element
                    .iter()
                    .for_each(|&it| set(ub, repeat.start(vector.to), bits, first + place, it));
            }
        });
    });
}

#[test]
fn brcb() {
    for_seeds(30, |rng| {
        let number = pick(rng, &types_of(Mnemonic::Brcb));
        let (bits, lanes) = (number.bits(), 2048 / number.bits());
        let vector = without_count(random(rng, Operation::Brcb, number, lanes));
        check(A2, vector, random_bytes(rng, WINDOW), [lanes, 0], U8, |ub, repeat| {
            for lane in 0..lanes {
                let element =
                    get(ub, repeat.start(vector.x), bits, 8 * repeat.index + lane / (lanes / 8));
                repeat.set(ub, vector.to, bits, lane, element);
            }
        });
    });
}

/// `Gather.md` and `Gatherb(ISASI).md`: offsets are in bytes.
#[test]
fn gather() {
    for_seeds(60, |rng| {
        let (number, by_blocks) = (pick(rng, &[U16, U32]), rng.bool());
        let (bits, lanes, mut before) =
            (number.bits(), 2048 / number.bits(), random_bytes(rng, WINDOW));
        let (size, table, bytes) = (if by_blocks { 32 } else { bits / 8 }, SIDE as u32, 4096);
        (0..1024).for_each(|index| {
            set(&mut before, 0, 32, index, (size * rng.usize(..4096 / size)) as u64)
        });
        let vector = match by_blocks {
            true => without_count(random(rng, Operation::Gatherb { table, bytes }, number, lanes)),
            false => random(rng, Operation::Gather { table, bytes }, number, lanes),
        };
        check(A2, vector, before, [lanes, 0], U8, |ub, repeat| {
            let (each, to) = if by_blocks {
                (lanes / 8, vector.to)
            } else {
                (1, Blocks { block_stride: 1, ..vector.to })
            };
            for lane in
                if by_blocks { Vec::from_iter(0..lanes) } else { repeat.lanes(0..lanes).collect() }
            {
                let offset =
                    get(ub, repeat.start(vector.x), 32, (repeat.index * lanes + lane) / each);
                let element = get(ub, SIDE + offset as usize, bits, lane % each);
                repeat.set(ub, to, bits, lane, element);
            }
        });
    });
}

/// `GatherMask.md`. What follows the kept elements is left open, and is not read back.
#[test]
fn gather_mask() {
    for_seeds(60, |rng| {
        let number = pick(rng, &[I16, F32]);
        let pattern = if rng.bool() { Pattern::Bits } else { Pattern::Fixed(rng.u8(1..=7)) };
        let (bits, lanes, before) =
            (number.bits(), 2048 / number.bits(), random_bytes(rng, WINDOW));
        let vector =
            Vector { count: 1, ..random(rng, Operation::GatherMask(pattern), number, lanes) };
        let mut kept = Vec::new();
        for repeat in Repeat::all(&vector, lanes) {
            let keeps = |&lane: &usize| match pattern {
                Pattern::Bits => {
                    get(
                        &before,
                        vector.y.offset as usize
                            + 32 * repeat.index * vector.y.repeat_stride as usize,
                        1,
                        lane,
                    ) == 1
                }
                Pattern::Fixed(which @ 1..=2) => lane % 2 + 1 == which.into(),
                Pattern::Fixed(which @ 3..=6) => lane % 4 + 3 == which.into(),
                Pattern::Fixed(_) => true,
            };
            kept.extend(
                repeat
                    .lanes(0..lanes)
                    .filter(keeps)
                    .map(|lane| repeat.get(&before, vector.x, bits, lane)),
            );
        }
        let got = passed(run(
            A2,
            On::Vector,
            [&before, &[0; 1024]],
            move |core, _, Tensors { input, output }| {
                copy(core, at(Memory::Ub, 0), input.address(), WINDOW);
                core.issue(vector);
                settle(core);
                let count = core.ask(Scalar::GatheredCount);
                core.ask(Scalar::Write { to: output.address().plus(1016), bytes: 8, value: count });
                let plain = plain_copy(output.address(), at(Memory::Ub, 8192), 0);
                let (DataCopy { to, from, atomic, run, .. }, block_len) =
                    (plain, count as u32 * bits as u32 / 8);
                core.issue(DataCopyPad {
                    to,
                    from,
                    block_count: 1,
                    block_len,
                    src_stride: 0,
                    dst_stride: 0,
                    padding: Padding::default(),
                    atomic,
                    run,
                });
            },
        ));
        assert_eq!(
            Vec::from_iter(
                (0..get(&got, 1016, 64, 0) as usize).map(|index| get(&got, 0, bits, index))
            ),
            kept,
            "{vector:#?}"
        );
    });
}

/// `TransDataTo5HD.md`.
#[test]
fn transpose() {
    for_seeds(60, |rng| {
        let (number, before) = (pick(rng, &[U8, U16, U32]), random_bytes(rng, WINDOW));
        let mut blocks = Vec::from_iter(0..32);
        rng.shuffle(&mut blocks);
        let repeats = rng.u32(1..=3);
        let transpose = Transpose {
            to: std::array::from_fn(|index| 8192 + 32 * blocks[index]),
            from: std::array::from_fn(|_| 32 * rng.u32(..64)),
            number,
            dst_high_half: rng.bool(),
            src_high_half: rng.bool(),
            repeat_times: repeats,
            dst_rep_stride: if repeats > 1 { rng.u32(32..40) } else { 0 },
            src_rep_stride: if repeats > 1 { rng.u32(..40) } else { 0 },
            count: rng.u32(1..=2),
            steps: [4096, 32 * rng.u32(..40)],
        };
        let (bits, mut wanted) = (number.bits(), before.clone());
        let [to_half, from_half] = [transpose.dst_high_half, transpose.src_high_half]
            .map(|it| if it && bits == 8 { 16 } else { 0 });
        for (turn, repeat) in
            (0..transpose.count).flat_map(|turn| (0..repeats).map(move |repeat| (turn, repeat)))
        {
            let to = turn * transpose.steps[0] + 32 * repeat * transpose.dst_rep_stride;
            let from = turn * transpose.steps[1] + 32 * repeat * transpose.src_rep_stride;
            for (row, col) in
                (0..16).flat_map(|row| (0..(256 / bits).min(16)).map(move |col| (row, col)))
            {
                let element =
                    get(&before, (transpose.from[row] + from) as usize, bits, from_half + col);
                let (block, index) =
                    if bits == 32 { (2 * col + row / 8, row % 8) } else { (col, to_half + row) };
                set(&mut wanted, (transpose.to[block] + to) as usize, bits, index, element);
            }
        }
        assert_same(
            &in_ub(A2, &before, move |core| core.issue(transpose)),
            &wanted,
            U8,
            0,
            &transpose,
        );
    });
}
