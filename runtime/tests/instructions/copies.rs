//! DataCopy, DataCopyPad, Nd2Nz, Fill and the atomic modes.

use catlass_runtime::kernel::isa::Memory::{Global, L0a, L0b, L1, Ub};
use catlass_runtime::kernel::isa::*;
use fastrand::Rng;

use crate::rig::*;

fn random_run(rng: &mut Rng) -> Run {
    Run { count: rng.u32(1..=3), to: 4096, from: 32 * rng.usize(..100) }
}

/// What the target's window holds after a copy between two memories.
fn copied(
    rng: &mut Rng,
    [to, from]: [Memory; 2],
    before: [&[u8]; 2],
    instruction: impl Fn(Address, Address) -> DataOp + Send + Sync + 'static,
) -> Vec<u8> {
    let on = if [to, from].contains(&Ub) { On::Vector } else { On::Cube };
    let soc = if [to, from] == [Global, L1] || to == L1 { A2 } else { pick(rng, &[A2, A5]) };
    passed(run(soc, on, [before[1], before[0]], move |core, _, Tensors { input, output }| {
        let (input, output) = (input.address(), output.address());
        let target = if to == Global { output } else { at(to, 0) };
        let source = if from == Global { input } else { at(from, WINDOW) };
        for (place, contents) in
            [(target, output), (source, input)].into_iter().filter(|it| it.0 != it.1)
        {
            copy(core, place, contents, WINDOW);
        }
        core.issue(instruction(target, source));
        settle(core);
        if to != Global {
            copy(core, output, target, WINDOW);
        }
    }))
}

/// `DataCopy（GM与UB高维切分数据搬运）.md`, and its siblings for L1 and for UB to UB.
#[test]
fn data_copy() {
    for_seeds(100, |rng| {
        let path = pick(rng, &[[Ub, Global], [Global, Ub], [Ub, Ub], [L1, Global], [Global, L1]]);
        let [to, from] =
            path.map(|it| if it == Global { rng.usize(..100) } else { 32 * rng.usize(..9) });
        let [count, length, src_gap, dst_gap] =
            [1..6, 1..9, 0..9, 0..9].map(|range| rng.u32(range));
        let (run, [target, source]) = (random_run(rng), [0; 2].map(|_| random_bytes(rng, WINDOW)));
        let got = copied(rng, path, [&target, &source], move |target, source| {
            let plain = plain_copy(target.plus(to), source.plus(from), 0);
            DataCopy { block_count: count, block_len: length, src_gap, dst_gap, run, ..plain }
                .into()
        });

        let mut wanted = target;
        for turn in 0..run.count as usize {
            for burst in 0..count {
                for byte in 0..32 * length {
                    let place = |gap: u32| (burst * 32 * (length + gap) + byte) as usize;
                    wanted[to + turn * run.to + place(dst_gap)] =
                        source[from + turn * run.from + place(src_gap)];
                }
            }
        }
        assert_same(&got, &wanted, Number::U8, 0, &path);
    });
}

fn plain_padded(
    to: Address,
    from: Address,
    [block_count, block_len, src_stride, dst_stride]: [u32; 4],
) -> DataCopyPad {
    let (padding, atomic, run) = (Padding::default(), Accumulate::OFF, Run::ONCE);
    DataCopyPad { to, from, block_count, block_len, src_stride, dst_stride, padding, atomic, run }
}

/// `DataCopyPad（GMToUB非对齐数据搬运）.md`: with padding on a side, the value also fills the last block.
#[test]
fn data_copy_pad_to_ub() {
    for_seeds(60, |rng| {
        let fields @ [count, length, src_gap, dst_gap] =
            [1..6, 1..100, 0..70, 0..4].map(|range| rng.u32(range));
        let ([left, right], value) = ([0..=32, 1..=32].map(|range| rng.u32(range)), rng.u8(..));
        let (from, run) = (rng.usize(..100), random_run(rng));
        let [target, source] = [0; 2].map(|_| random_bytes(rng, WINDOW));
        let got = copied(rng, [Ub, Global], [&target, &source], move |target, source| {
            let padding = Padding { left, right, value: Some(u64::from_le_bytes([value; 8])) };
            DataCopyPad { padding, run, ..plain_padded(target, source.plus(from), fields) }.into()
        });

        let (mut wanted, padded) = (target, (left + length + right).next_multiple_of(32));
        for turn in 0..run.count as usize {
            for burst in 0..count {
                for byte in 0..padded {
                    let data = byte.checked_sub(left).filter(|&byte| byte < length);
                    let data = data.map(|byte| {
                        source
                            [from + turn * run.from + (burst * (length + src_gap) + byte) as usize]
                    });
                    wanted[turn * run.to + (burst * (padded + 32 * dst_gap) + byte) as usize] =
                        data.unwrap_or(value);
                }
            }
        }
        assert_same(&got, &wanted, Number::U8, 0, &fields);
    });
}

/// `DataCopyPad（UBToGM非对齐数据搬运）.md`.
#[test]
fn data_copy_pad_to_global_memory() {
    for_seeds(60, |rng| {
        let fields @ [count, length, src_gap, dst_gap] =
            [1..6, 1..100, 0..4, 0..70].map(|range| rng.u32(range));
        let (to, run) = (rng.usize(..100), random_run(rng));
        let [target, source] = [0; 2].map(|_| random_bytes(rng, WINDOW));
        let got = copied(rng, [Global, Ub], [&target, &source], move |target, source| {
            DataCopyPad { run, ..plain_padded(target.plus(to), source, fields) }.into()
        });

        let mut wanted = target;
        for turn in 0..run.count as usize {
            for burst in 0..count {
                for byte in 0..length {
                    let from = burst * (length.next_multiple_of(32) + 32 * src_gap) + byte;
                    wanted[to + turn * run.to + (burst * (length + dst_gap) + byte) as usize] =
                        source[turn * run.from + from as usize];
                }
            }
        }
        assert_same(&got, &wanted, Number::U8, 0, &fields);
    });
}

/// `DataCopy（GMToL1随路转换-ND2NZ搬运）.md`.
#[test]
fn nd2nz() {
    for_seeds(80, |rng| {
        let (windows, number) =
            (Windows::random(rng), pick(rng, &[Number::I4, Number::I8, Number::F16, Number::F32]));
        let (width, bits) = (number.per_block(), number.bits());
        let [matrices, rows, row_step] = [1..=3, 1..=9, 1..=2].map(|range| rng.usize(range));
        let cols = rng.usize(1..3 * width).next_multiple_of(if bits == 4 { 2 } else { 1 });
        let [pitch, strip] = [cols + 2 * rng.usize(..9), rows * row_step + rng.usize(..4)];
        let [from_step, to_step] = [2 * rng.usize(..200), 70 * width];
        let from = rng.usize(..100);
        let got = windows.after(A2, L1, move |core, global| {
            core.issue(Nd2Nz {
                to: at(L1, 64),
                from: global.plus(from),
                number,
                nd_num: matrices as u32,
                n_value: rows as u32,
                d_value: cols as u32,
                src_nd_matrix_stride: from_step as u32,
                src_d_value: pitch as u32,
                dst_nz_c0_stride: strip as u32,
                dst_nz_n_stride: row_step as u32,
                dst_nz_matrix_stride: to_step as u32,
            });
        });

        let mut wanted = windows.l1.clone();
        for matrix in 0..matrices {
            for row in 0..rows {
                for col in 0..cols.next_multiple_of(width) {
                    let element =
                        get(&windows.global, from, bits, matrix * from_step + row * pitch + col);
                    let place = matrix * to_step
                        + (col / width * strip + row * row_step) * width
                        + col % width;
                    set(&mut wanted, 64, bits, place, if col < cols { element } else { 0 });
                }
            }
        }
        assert_same(&got, &wanted, Number::U8, 0, &number);
    });
}

/// `Fill.md`: a unit is 32 bytes in L1, and 512 in L0.
#[test]
fn fill() {
    for_seeds(30, |rng| {
        let (windows, memory, value) =
            (Windows::random(rng), pick(rng, &[L1, L0a, L0b]), rng.u32(..));
        let unit = if memory == L1 { 32 } else { 512 };
        let [repeat_times, block_num, dst_gap] = [1..5, 1..4, 0..4].map(|range| rng.u32(range));
        let fill = Fill { to: at(memory, unit), repeat_times, block_num, dst_gap, value };
        let mut wanted = windows.of(memory).to_vec();
        for repeat in 0..repeat_times {
            for word in 0..block_num as usize * unit / 4 {
                set(
                    &mut wanted,
                    unit * (1 + (repeat * (block_num + dst_gap)) as usize),
                    32,
                    word,
                    value.into(),
                );
            }
        }
        assert_same(
            &windows.after(A2, memory, move |core, _| core.issue(fill)),
            &wanted,
            Number::U8,
            0,
            &fill,
        );
    });
}

/// `原子操作/SetAtomicAdd.md`, `SetAtomicMax(ISASI).md` and `SetAtomicMin(ISASI).md`.
#[test]
fn atomic_stores() {
    use Number::{Bf16, F16, F32, I8, I16, I32};
    for_seeds(120, |rng| {
        let (mode, number) = (
            pick(rng, &[Atomic::Add, Atomic::Max, Atomic::Min]),
            pick(rng, &[I8, I16, I32, F16, Bf16, F32]),
        );
        let (from, bits, atomic) =
            (pick(rng, &[Ub, Ub, L1]), number.bits(), Accumulate(mode, number));
        let length = if from == Ub { rng.usize(1..40) } else { 256 / bits };
        let [target, source] = [0; 2].map(|_| random_bytes(rng, WINDOW));
        let got =
            copied(rng, [Global, from], [&target, &source], move |target, source| match from {
                Ub => DataCopyPad {
                    atomic,
                    ..plain_padded(target, source, [2, (length * bits / 8) as u32, 0, 32])
                }
                .into(),
                _ => DataCopy {
                    atomic,
                    block_count: 2,
                    dst_gap: 1,
                    ..plain_copy(target, source, 32)
                }
                .into(),
            });

        let (mut wanted, bytes) = (target, length * bits / 8);
        for burst in 0..2 {
            for index in 0..length {
                let raw = [
                    get(&wanted, burst * (bytes + 32), bits, index),
                    get(&source, burst * bytes.next_multiple_of(32), bits, index),
                ];
                let [old, new] = raw.map(|raw| value(number, raw));
                let result = match mode {
                    Atomic::Add if number.range().is_some() => raw[0] + raw[1],
                    _ if old.is_nan() || new.is_nan() => nearest(number, f64::NAN),
                    Atomic::Add => nearest(number, old + new),
                    _ => raw[usize::from((new > old) == (mode == Atomic::Max))],
                };
                set(&mut wanted, burst * (bytes + 32), bits, index, result);
            }
        }
        assert_same(&got, &wanted, number, 0, &atomic);
    });
}
