//! The 2-D and 3-D loads.

use catlass_runtime::kernel::isa::Memory::{Global, L0a, L0b, L1};
use catlass_runtime::kernel::isa::*;

use crate::rig::*;

/// The place of an element in a fractal-aligned matrix whose lines are `depth` elements to a block, and
/// whose fractals lie `steps` apart, down and across.
fn place(line: usize, along: usize, depth: usize, steps: [usize; 2]) -> usize {
    (line / 16 * steps[0] + along / depth * steps[1]) * 16 * depth
        + line % 16 * depth
        + along % depth
}

/// `LoadData_2D.md` and `LoadData（GMToL1-2D矩阵搬运）.md`.
#[test]
fn load_data() {
    for_seeds(80, |rng| {
        let [to, from] =
            pick(rng, &[[L0a, L1], [L0b, L1], [L0a, Global], [L0b, Global], [L1, Global]]);
        let (windows, if_transpose, descends) =
            (Windows::random(rng), from == L1 && rng.bool(), to == L1 && rng.bool());
        let [repeats, stride, gap] = [1..5, 0..4, 0..3].map(|range| rng.usize(range));
        let (start, skew) = (rng.usize(9..12), 32 * rng.usize(..16));
        let run = Run { count: rng.u32(1..=2), to: 16 * 512, from: 32 * rng.usize(..64) };
        let got = windows.after(A2, to, move |core, global| {
            core.issue(LoadData {
                start_index: start as u32,
                repeat_times: repeats as u32,
                src_stride: stride as u32,
                dst_gap: gap as u32,
                if_transpose,
                descends,
                run,
                ..plain_load(
                    at(to, 512),
                    if from == Global { global } else { at(L1, 0) }.plus(skew),
                )
            });
        });

        let mut wanted = windows.of(to).to_vec();
        for turn in 0..run.count as usize {
            for repeat in 0..repeats {
                let fractal =
                    if descends { start - repeat * stride } else { start + repeat * stride };
                for index in 0..256 {
                    let element =
                        get(windows.of(from), skew + turn * run.from + 512 * fractal, 16, index);
                    let index = if if_transpose { index % 16 * 16 + index / 16 } else { index };
                    set(
                        &mut wanted,
                        turn * run.to + 512 * (1 + repeat * (1 + gap)),
                        16,
                        index,
                        element,
                    );
                }
            }
        }
        assert_same(&got, &wanted, Number::U8, 0, &[to, from]);
    });
}

/// `LoadDataWithTranspose.md`: consecutive fractals make a square, which is transposed and split again.
#[test]
fn load_data_with_transpose() {
    for_seeds(80, |rng| {
        let (windows, number) =
            (Windows::random(rng), pick(rng, &[Number::I4, Number::I8, Number::F16, Number::F32]));
        let to = if number == Number::I4 { L0b } else { pick(rng, &[L0a, L0b]) };
        let (bits, depth) = (number.bits(), number.per_block());
        let (side, fractals) = (depth.max(16), (depth / 16).max(16 / depth));
        let ([repeats, stride], descends) =
            ([1..=3, 0..=2].map(|range| rng.usize(range)), rng.bool());
        let start = if descends { 4 } else { rng.usize(..2) };
        let [gap, fractal_gap] =
            pick(rng, &[[fractals - 1, 0], [fractals, 0], [0, repeats - 1], [0, repeats]]);
        let load = LoadDataWithTranspose {
            to: at(to, 512),
            from: at(L1, 32),
            number,
            start_index: start as u32,
            repeat_times: repeats as u32,
            src_stride: stride as u32,
            dst_gap: gap as u32,
            dst_frac_gap: fractal_gap as u32,
            descends,
            run: Run { count: rng.u32(1..=2), to: 16 * 512, from: 96 },
        };

        let mut wanted = windows.l0.clone();
        for turn in 0..load.run.count as usize {
            for repeat in 0..repeats {
                let square =
                    if descends { start - repeat * stride } else { start + repeat * stride };
                let [source, target] = [
                    32 + turn * 96 + square * fractals * 512,
                    512 * (1 + 16 * turn + repeat * (1 + gap)),
                ];
                for (row, col) in (0..side * side).map(|index| (index / side, index % side)) {
                    let element = get(&windows.l1, source, bits, place(row, col, depth, [1, 1]));
                    set(
                        &mut wanted,
                        target,
                        bits,
                        place(col, row, depth, [1 + fractal_gap; 2]),
                        element,
                    );
                }
            }
        }
        assert_same(
            &windows.after(A2, to, move |core, _| core.issue(load)),
            &wanted,
            Number::U8,
            0,
            &load,
        );
    });
}

/// `LoadData_2D_V2.md`.
#[test]
fn load_data_v2() {
    for_seeds(80, |rng| {
        let (windows, number) =
            (Windows::random(rng), pick(rng, &[Number::I8, Number::F16, Number::F32]));
        let (to, if_transpose, bits, depth) =
            (pick(rng, &[L0a, L0b]), rng.bool(), number.bits(), number.per_block());
        let units = if if_transpose { [(depth / 16).max(1), (16 / depth).max(1)] } else { [1, 1] };
        let [m_step, k_step] = units.map(|unit| unit * rng.usize(1..=2));
        let ([m_start, k_start], src_stride, dst_stride) =
            ([0; 2].map(|_| rng.usize(..2)), rng.usize(5..=6), rng.usize(4..=6));
        let load = LoadDataV2 {
            number,
            m_start_position: m_start as u32,
            k_start_position: k_start as u32,
            m_step: m_step as u32,
            k_step: k_step as u32,
            src_stride: src_stride as u32,
            dst_stride: dst_stride as u32,
            if_transpose,
            ..plain_v2(at(to, 512), at(L1, 64))
        };

        let mut wanted = windows.l0.clone();
        for row in 0..16 * m_step {
            for col in 0..depth * k_step {
                let element = get(
                    &windows.l1,
                    64,
                    bits,
                    place(16 * m_start + row, depth * k_start + col, depth, [1, src_stride]),
                );
                let (line, along) = if if_transpose { (col, row) } else { (row, col) };
                set(&mut wanted, 512, bits, place(line, along, depth, [1, dst_stride]), element);
            }
        }
        assert_same(
            &windows.after(A5, to, move |core, _| core.issue(load)),
            &wanted,
            Number::U8,
            0,
            &load,
        );
    });
}

/// `LoadData_3D.md`. What pads the last fractals is left open, and is not compared.
#[test]
fn load_3d() {
    for_seeds(200, |rng| {
        let (windows, soc, to) =
            (Windows::random(rng), pick(rng, &[A2, A5]), pick(rng, &[L0a, L0a, L0b]));
        let en_transpose = to == L0a && rng.u8(..3) == 0;
        let transposes = en_transpose || to == L0b;
        let narrowest = if transposes && soc == A2 { Number::F16 } else { Number::I8 };
        let number = pick(rng, &[narrowest, Number::F16, Number::F32]);
        let (bits, depth, is_plain) = (number.bits(), number.per_block(), rng.u8(..4) == 0);
        let [down, across] = [0; 2].map(|_| match is_plain {
            true => Sweep::plain(rng.u32(5..10)),
            false => Sweep {
                size: rng.u32(5..10),
                padding: [rng.u32(..3), rng.u32(..3)],
                filter: rng.u32(1..=3),
                stride: rng.u32(1..=2),
                dilation: rng.u32(1..=2),
            },
        });
        let outputs = |it: Sweep| {
            ((it.size + it.padding[0] + it.padding[1] - (it.filter - 1) * it.dilation - 1)
                / it.stride
                + 1) as usize
        };
        let (planes, taps, rows) = (
            rng.usize(1..=4),
            (down.filter * across.filter) as usize,
            outputs(down) * outputs(across),
        );
        let (m_start, first_block) = (rng.usize(..rows), rng.usize(..planes * taps));
        let blocks = rng.usize(1..=(planes * taps - first_block).min(4));
        let left = rows - m_start;
        let (m, count) = if left > 32 { (16, rng.usize(1..=2)) } else { (left, 1) };
        let pad_value = u32::from_le_bytes([rng.u8(..); 4]);
        let load = Load3d {
            to: at(to, 0),
            from: at(L1, 96),
            number,
            down,
            across,
            channel_size: (planes * depth) as u32,
            m_start: m_start as u32,
            k_start: (first_block * depth) as u32,
            m_extension: m as u32,
            k_extension: (blocks * depth) as u32,
            en_transpose,
            pad_value,
            count: count as u32,
            step: 8192,
        };
        let got = windows.after(soc, to, move |core, _| core.issue(load));

        let side = depth.max(16);
        let [bands, strips] = match transposes {
            false => [m.div_ceil(16), blocks],
            true => {
                [(blocks * depth).next_multiple_of(side) / 16, m.next_multiple_of(side) / depth]
            }
        };
        let steps = if to == L0a && soc == A2 { [strips, 1] } else { [1, bands] };
        let mut wanted = windows.l0.clone();
        for turn in 0..count {
            let written = 8192 * turn..8192 * turn + 512 * bands * strips;
            wanted[written.clone()].copy_from_slice(&got[written]);
            for (row, col) in (0..m).flat_map(|row| (0..blocks * depth).map(move |col| (row, col)))
            {
                let (pixel, block) = (m_start + turn * m + row, first_block + col / depth);
                let under = |it: Sweep, output: usize, tap: usize| {
                    let place = output as u32 * it.stride + tap as u32 * it.dilation;
                    place
                        .checked_sub(it.padding[0])
                        .filter(|&place| place < it.size)
                        .map(|place| place as usize)
                };
                let y = under(down, pixel / outputs(across), block % taps / across.filter as usize);
                let x =
                    under(across, pixel % outputs(across), block % taps % across.filter as usize);
                let index = |(y, x)| {
                    ((block / taps * down.size as usize + y) * across.size as usize + x) * depth
                        + col % depth
                };
                let element =
                    y.zip(x).map_or(pad_value.into(), |it| get(&windows.l1, 96, bits, index(it)));
                let (line, along) = if transposes { (col, row) } else { (row, col) };
                set(&mut wanted, 8192 * turn, bits, place(line, along, depth, steps), element);
            }
        }
        assert_same(&got, &wanted, Number::U8, 0, &load);
    });
}
