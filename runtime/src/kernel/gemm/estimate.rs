//! Closed-form figures for a GEMM kernel, cheap enough to compute for every candidate of every
//! request. They use the timing model's parameters, but only to rank: no report shows them as time.

use super::operator::Groups;
use super::spec::Operand;
use super::{Problem, Spec};
use crate::boost_comm::Request;
use crate::kernel::FRACTAL;
use crate::{Operator, Order};

/// Two loads, one multiplication, and four flags for each of the two operands.
const INSTRUCTIONS_PER_MMAD: f64 = 11.0;

/// The number of pieces of at most `size` in `total`.
fn pieces(total: usize, size: usize) -> f64 {
    total.div_ceil(size) as f64
}

/// Groups as a batch of equal ones, since their sizes are on the device.
fn evenly(spec: &Spec, mut problem: Problem) -> Problem {
    if spec.operator == Operator::Grouped {
        let along_k = Groups::of(&spec.options).along_k;
        let cut = if along_k { &mut problem.k } else { &mut problem.m };
        *cut = cut.div_ceil(problem.matrices.max(1));
    }
    problem
}

/// About the fewest instructions that a launch has.
pub(super) fn instructions(spec: &Spec, problem: Problem) -> f64 {
    let Problem { m, n, k, matrices, .. } = evenly(spec, problem);
    INSTRUCTIONS_PER_MMAD
        * matrices as f64
        * pieces(m, spec.l0[0])
        * pieces(n, spec.l0[1])
        * pieces(k.max(1), spec.l0[2])
}

/// The busiest core's tiles, each at its slowest stage; or HBM, if that is slower still.
pub(super) fn time_us(spec: &Spec, problem: Problem, request: &Request) -> f64 {
    let Problem { m, n, k, matrices, cores, .. } = evenly(spec, problem);
    let (soc, timing) = (&request.soc, &request.soc.0.timing);
    let [tile_m, tile_n] = [spec.l1[0].min(m), spec.l1[1].min(n)];
    let [rows, cols] = [tile_m, tile_n].map(|size| size.next_multiple_of(FRACTAL) as f64);
    let [a_size, b_size, c_size] =
        [spec.a, spec.b, spec.c].map(|operand| operand.dtype.bits() as f64 / 8.0);
    let depth = k as f64;
    let (blocks_m, blocks_n) = (pieces(tile_m, spec.l0[0]), pieces(tile_n, spec.l0[1]));
    let mmads = blocks_m * blocks_n * pieces(k, spec.l0[2]);

    let per_cycle = FRACTAL * FRACTAL * soc.cube_k_per_cycle(spec.factor()).unwrap_or(1);
    let multiply = rows * cols * depth / per_cycle as f64 + mmads * timing.mmad_overhead_cycles;
    let feed = depth * rows * a_size / timing.l0a_bytes_per_cycle
        + depth * cols * b_size * blocks_m / timing.l0b_bytes_per_cycle
        + 2.0 * mmads * timing.mte1_overhead_cycles;
    let slices = pieces(k.max(1), spec.l1[2]);
    // The cycles that a tile spends on an operand's rows, and the bytes that padding it first moves.
    let rows = |index: usize, operand: Operand, along_k, [side, whole]: [usize; 2]| {
        let (count, run) = match operand.order {
            Order::Zn | Order::Nz => return [0.0; 2],
            order if order == along_k => (slices * side as f64, spec.l1[2].min(k)),
            _ => (depth, side),
        };
        let pitch = request.inputs[index].pitch(operand.order);
        let pitch = pitch.filter(|_| spec.operator != Operator::Conv2d).unwrap_or(0);
        let [run, pitch] = [run, pitch].map(|elements| operand.dtype.bytes(elements));
        match timing.is_slow_pitch(pitch) {
            false => [count * timing.row_cycles, 0.0],
            true if spec.pads => {
                let bytes = matrices as f64 * depth * operand.dtype.bytes(whole) as f64;
                [count * timing.row_cycles, 2.0 * bytes]
            }
            true => [count * (timing.row_cycles + timing.row_penalty(run, pitch)), 0.0],
        }
    };
    let [a_rows, a_padding] = rows(0, spec.a, Order::RowMajor, [tile_m, m]);
    let [b_rows, b_padding] = rows(1, spec.b, Order::ColMajor, [tile_n, n]);
    let load = depth * (tile_m as f64 * a_size + tile_n as f64 * b_size)
        / timing.load_bytes_per_cycle
        + a_rows
        + b_rows
        + 2.0 * slices * timing.copy_cycles;
    let store = (tile_m * tile_n) as f64 * c_size / timing.fixpipe_bytes_per_cycle;

    let combine = |overlap: bool, a: f64, b: f64| if overlap { a.max(b) } else { a + b };
    let tile =
        combine(spec.overlaps_loads, load, combine(spec.overlaps_feeds, feed, multiply)) + store;
    let waves =
        matrices as f64 * pieces(m, spec.l1[0]) * pieces(n, spec.l1[1]) / cores.max(1) as f64;
    let parts = if spec.splits_k { slices } else { 1.0 };
    let waves = (waves * parts).ceil() / parts;
    let read_bytes = matrices as f64 * depth * (m as f64 * a_size + n as f64 * b_size);
    let vectors = usize::from(spec.uses_vector_cores()) * soc.vectors_per_cube();
    let launch = timing.launch_us(cores, cores * vectors);
    let hbm_us = |bytes: f64| bytes / (soc.hbm_gb_s() * 1e3);
    launch + hbm_us(a_padding + b_padding) + (waves * tile / soc.mhz()).max(hbm_us(read_bytes))
}
