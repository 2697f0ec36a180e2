//! Mmad, the copies that feed it a bias and the fixpipe its scales, and the fixpipe.

use catlass_runtime::kernel::isa::Memory::{BiasTable, FixpipeBuffer, Global, L0a, L0b, L1, Ub};
use catlass_runtime::kernel::isa::*;
use catlass_runtime::kernel::{Core, DType, Pipe};
use fastrand::Rng;

use crate::rig::*;

/// A window of small multiples of 1/4, or of any integers, so that every sum is exact in any order.
fn factors(rng: &mut Rng, number: Number) -> Vec<u8> {
    let mut bytes = random_bytes(rng, WINDOW);
    if number.range().is_none() {
        let choices = Vec::from_iter((-7..=7).map(|step| nearest(number, f64::from(step) / 4.0)));
        (0..8 * WINDOW / number.bits())
            .for_each(|index| set(&mut bytes, 0, number.bits(), index, pick(rng, &choices)));
    }
    bytes
}

/// Loads the input's first two windows to L0A and L0B, and its third to the same place in L1.
fn stage(core: &mut Core, soc: &str, input: Address) {
    copy(core, at(L1, 0), input, 3 * WINDOW);
    to_l0(core, soc, at(L0a, 0), 0, WINDOW);
    to_l0(core, soc, at(L0b, 0), WINDOW, WINDOW);
}

/// One sum, by `Mmad.md`, `GEMV.md`, `K-方向对齐约束.md` and `关键分形格式详解.md`.
fn product(soc: &str, mmad: &Mmad, [a, b]: [&[u8]; 2], row: usize, col: usize) -> f64 {
    let number = Number::of(mmad.dtypes[0]);
    let (bits, depth, k) = (number.bits(), number.per_block(), mmad.k as usize);
    let [m, n] = [mmad.m, mmad.n].map(|size| (size as usize).next_multiple_of(16));
    let room = k.next_multiple_of(if mmad.k_direction_align && bits == 32 { 16 } else { depth });
    let term = |at: usize| {
        let in_a = match soc {
            _ if mmad.m == 1 && !mmad.disable_gemv => at,
            A5 => (at / depth * m + row) * depth + at % depth,
            _ => row / 16 * 16 * room + (at / depth * 16 + row % 16) * depth + at % depth,
        };
        let in_b = (at / depth * n + col) * depth + at % depth;
        value(number, get(a, mmad.a as usize, bits, in_a))
            * value(number, get(b, mmad.b as usize, bits, in_b))
    };
    (0..k).map(term).sum()
}

fn sums_of(dtype: DType) -> Number {
    Number::of(dtype.accumulator())
}

/// The bias is copied as `DataCopy（L1ToBiasTable-Buffer数据搬运）.md` has it.
#[test]
fn mmad() {
    use DType::{Bf16, F8e4m3, F8e5m2, F16, F32, I4, I8};
    for_seeds(150, |rng| {
        let soc = pick(rng, &[A2, A5]);
        let dtype = pick(
            rng,
            if soc == A2 {
                &[F16, Bf16, F32, F32, I8, I4]
            } else {
                &[F16, Bf16, F32, I8, F8e4m3, F8e5m2]
            },
        );
        let (number, sums) = (Number::of(dtype), sums_of(dtype));
        let size @ [m, n, _] =
            [pick(rng, &[1, 1, 2, 16, 17, 40]), rng.usize(1..=48), rng.usize(1..=70)];
        let (has_bias, twice) = (dtype != I4 && rng.bool(), rng.bool());
        let mmad = Mmad {
            a: 512,
            b: 1024,
            start: if has_bias { Start::Bias(64) } else { Start::Zero },
            k_direction_align: soc == A2 && rng.bool(),
            disable_gemv: soc == A5 && rng.bool(),
            ..plain_mmad(dtype, size)
        };
        let bias_type = if sums == Number::F32 { pick(rng, &[sums, Number::F16]) } else { sums };
        let (a, b, bias) = (factors(rng, number), factors(rng, number), factors(rng, bias_type));
        let got = passed(run(
            soc,
            On::Cube,
            [&[&a[..], &b, &bias].concat(), &[0; WINDOW]],
            move |core, _, tensors| {
                stage(core, soc, tensors.input.address());
                // Three bursts of 64 bytes, 32 apart.
                let widens = (bias_type == Number::F16).then_some(F16);
                core.issue(DataCopy {
                    block_count: 3,
                    src_gap: 1,
                    widens,
                    ..plain_copy(at(BiasTable, 64), at(L1, 2 * WINDOW), 32)
                });
                for start in [mmad.start, Start::Sums].into_iter().take(1 + usize::from(twice)) {
                    settle(core);
                    core.issue(Mmad { start, ..mmad });
                }
                settle(core);
                core.issue(plain_fixpipe(tensors.output.address(), sums, [m, n]));
            },
        ));

        for (row, col) in (0..m * n).map(|index| (index / n, index % n)) {
            let burst = 512 / bias_type.bits();
            let start =
                value(bias_type, get(&bias, col / burst * 96, bias_type.bits(), col % burst));
            let mut wanted = if has_bias { start } else { 0.0 };
            for _ in 0..1 + usize::from(twice) {
                wanted = (wanted + product(soc, &mmad, [&a, &b], row, col))
                    .clamp(i32::MIN.into(), i32::MAX.into());
            }
            assert_eq!(
                value(sums, get(&got, 0, 32, row * n + col)),
                wanted,
                "at {row}, {col} of {mmad:#?}"
            );
        }
    });
}

/// `Mmad.md`: integer types have only the saturating mode.
#[test]
fn integer_sums_saturate() {
    let bias = [i32::MAX - 5, i32::MIN + 5, 7].map(i32::to_le_bytes).concat();
    let (a, mut b) = (vec![100; WINDOW], vec![100; WINDOW]);
    b[32..64].fill((-100_i8).cast_unsigned());
    let input = [a, b, bias, vec![0; WINDOW]].concat();
    let got = passed(run(A2, On::Cube, [&input, &[0; 12]], |core, _, tensors| {
        stage(core, A2, tensors.input.address());
        copy(core, at(BiasTable, 0), at(L1, 2 * WINDOW), 32);
        core.issue(Mmad { start: Start::Bias(0), ..plain_mmad(DType::I8, [16, 16, 32]) });
        settle(core);
        core.issue(plain_fixpipe(tensors.output.address(), Number::I32, [1, 3]));
    }));
    assert_eq!(got, [i32::MAX, i32::MIN, 320_007].map(i32::to_le_bytes).concat());
}

/// By `随路量化.md`, and the algorithms that `随路量化与随路ReLU场景组合.md` points to.
fn quantised(sum: f64, fixpipe: &Fixpipe, scale: u64) -> u64 {
    let shifts = fixpipe.sums == Number::I32 && scale >> 36 & 1 == 1;
    let sum = if shifts {
        (sum / f64::from(2 << (scale >> 32 & 15))).floor().clamp(-32768.0, 32767.0)
    } else {
        sum
    };
    let scaled = f64::from(sum as f32 * f32::from_bits(scale as u32 & !0x1fff));
    if fixpipe.number.range().is_none() {
        return nearest(fixpipe.number, scaled);
    }
    let offset = (scale >> 37 & 0xff) as f64 - (scale >> 37 & 0x100) as f64;
    let [least, most] = if scale >> 46 & 1 == 1 { [-128.0, 127.0] } else { [0.0, 255.0] };
    (scaled.clamp(-256.0, 255.0).round_ties_even() + offset).clamp(least, most) as i64 as u64
}

/// The element of the target that a sum goes to, by `NZ2ND.md`, `NZ2NZ.md`, `NZ2DN.md`,
/// `Int8-Channel-Merge.md` and `F32-Channel-Split.md`.
fn place(fixpipe: &Fixpipe, matrix: usize, row: usize, col: usize) -> usize {
    let (stride, block) = (fixpipe.dst_stride as usize, fixpipe.number.per_block());
    let strips = |width: usize| {
        let own = width.min(fixpipe.n_size as usize - col / width * width);
        col / width * stride * block + row * own + col % width
    };
    match fixpipe.output {
        Output::Nd { dst_nd_stride, .. } => matrix * dst_nd_stride as usize + row * stride + col,
        Output::Nz => strips(block.max(16)),
        Output::NzSplit => strips(8),
        Output::Dn => col * stride + row,
    }
}

/// `Fixpipe（L0C到GM数据搬运）.md`, and its siblings for L1 and UB.
#[test]
fn fixpipe() {
    use Number::{Bf16, F8e4m3, F16, F32, I8, I32, U8};
    for_seeds(300, |rng| {
        let (soc, to) = pick(rng, &[(A2, Global), (A2, Global), (A2, L1), (A5, Global), (A5, Ub)]);
        let mut kinds = vec![
            (F32, F16, false),
            (F32, Bf16, false),
            (F32, I8, true),
            (I32, U8, true),
            (I32, F16, true),
        ];
        kinds.extend(if to == L1 { &[][..] } else { &[(F32, F32, false), (I32, I32, false)] });
        kinds.extend(if soc == A2 { &[][..] } else { &[(F32, F8e4m3, true), (I32, Bf16, true)] });
        let (sums, number, is_scaled) = pick(rng, &kinds);
        let rows = Output::Nd { nd_num: rng.u32(1..=2), src_nd_stride: 1, dst_nd_stride: 1024 };
        let other = if number == F32 {
            Output::NzSplit
        } else if soc == A5 {
            Output::Dn
        } else {
            rows
        };
        let output = if to == L1 { Output::Nz } else { pick(rng, &[rows, Output::Nz, other]) };
        let output = if (to, output) == (Ub, Output::Dn) { Output::Nz } else { output };
        let (m, first_row) = (rng.usize(1..=13), rng.usize(..4));
        let (unit, dst_stride) = match output {
            Output::Nd { .. } => (if to == Ub { number.per_block() } else { 1 }, 64),
            Output::Nz => (16, 30),
            Output::NzSplit => (8, 15),
            Output::Dn => (1, 17),
        };
        let n = unit * rng.usize(1..=48 / unit);

        let scales: Vec<u64> = (0..64)
            .map(|_| {
                u64::from((rng.f32() * if sums == I32 { 0.003 } else { 9.0 } + 1e-4).to_bits())
                    | rng.u64(..1 << 14) << 32
                    | u64::from(number == I8) << 46
            })
            .collect();
        let scale = if is_scaled {
            pick(rng, &[Scale::Scalar(scales[0]), Scale::Columns(128)])
        } else {
            Scale::None
        };
        let adds = to == Global && number == sums && rng.bool();
        let template = Fixpipe {
            from: 64 * first_row as u32,
            number,
            src_stride: 32,
            dst_stride,
            output,
            scale,
            activation: pick(rng, &[Activation::Identity, Activation::Relu]),
            atomic: if adds { Accumulate(Atomic::Add, number) } else { Accumulate::OFF },
            ..plain_fixpipe(at(to, 0), sums, [m, n])
        };
        let mmad = plain_mmad(if sums == I32 { DType::I8 } else { DType::F16 }, [32, 48, 32]);
        let [a, b] = [0; 2].map(|_| factors(rng, Number::of(mmad.dtypes[0])));
        let input = [&a[..], &b, bytemuck::cast_slice(&scales), &[0; WINDOW]].concat();
        let before = factors(rng, if adds { number } else { U8 });
        let got = passed(run(
            soc,
            if to == Ub { On::Both } else { On::Cube },
            [&input, &before],
            move |core, on, tensors| {
                let output = tensors.output.address();
                if on == On::Vector {
                    return receive(core, output);
                }
                stage(core, soc, tensors.input.address());
                core.issue(DataCopy {
                    block_len: 4,
                    ..plain_copy(at(FixpipeBuffer, 128), at(L1, 2 * WINDOW), 0)
                });
                core.issue(mmad);
                settle(core);
                match to {
                    Global => core.issue(Fixpipe { to: output, ..template }),
                    L1 => {
                        copy(core, at(L1, 0), output, WINDOW);
                        core.issue(template);
                        settle(core);
                        copy(core, output, at(L1, 0), WINDOW);
                    }
                    _ => {
                        core.await_signal(Pipe::Fixpipe, 0);
                        core.issue(Fixpipe { to: Address::in_partner(1, 0), ..template });
                        core.signal(Pipe::Fixpipe, Peers::Partners, 1);
                    }
                }
            },
        ));

        let (mut wanted, bits) = (before, number.bits());
        for matrix in 0..if let Output::Nd { nd_num, .. } = output { nd_num as usize } else { 1 } {
            for (row, col) in (0..m * n).map(|index| (index / n, index % n)) {
                let sum = product(soc, &mmad, [&a, &b], 16 * matrix + first_row + row, col);
                let sum = if template.activation == Activation::Relu { sum.max(0.0) } else { sum };
                let place = place(&template, matrix, row, col);
                let sum =
                    sum + if adds { value(number, get(&wanted, 0, bits, place)) } else { 0.0 };
                let element = match scale {
                    Scale::None if number == I32 => sum as i64 as u64,
                    Scale::None => nearest(number, sum),
                    Scale::Scalar(scale) => quantised(sum, &template, scale),
                    Scale::Columns(_) => quantised(sum, &template, scales[col]),
                };
                set(&mut wanted, 0, bits, place, element);
            }
        }
        assert_same(&got, &wanted, number, 0, &template);
    });
}

/// The second vector core starts with the output in its UB, and stores it again once the cube has sent.
fn receive(core: &mut Core, output: Address) {
    if core.lane() == 1 {
        copy(core, at(Ub, 0), output, WINDOW);
    }
    core.signal(Pipe::Mte2, Peers::Partners, 0);
    core.await_signal(Pipe::Mte3, 1);
    if core.lane() == 1 {
        copy(core, output, at(Ub, 0), WINDOW);
    }
}
