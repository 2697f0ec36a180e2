// The time of tiles that the cores work on side by side.
#pragma once

#include "source.hpp"

namespace ck::estimate {

// For m and n, and so for A and B.
using Pair = std::array<Reals, 2>;

// A `Spec` in each lane.
struct Specs {
    Mask has(Tail wanted) const { return tail == static_cast<int32_t>(wanted); }

    std::array<Reals, 3> l1, l0;
    Reals a_depth;
    Integers tail;
    Mask keeps_strip, overlaps_loads, overlaps_feeds, shuffles_k, pads, has_epilogue, uses_vector_cores;
};

// Tiles that each core has equally many of, or one part of.
struct Waves {
    Reals tiles;
    // The largest of them.
    Pair tile;
    // What a core computes at once: a cell of that tile, over this depth of k.
    Pair cell;
    Reals depth;
};

// The cycles that some waves take, and those that the pipes need to fill and to drain.
struct Cycles {
    Reals steady, ends;
};

// A problem as a kernel cuts it up.
struct Grid {
    // What both operands' readings in some waves depend on.
    struct Sharing {
        // The waves, and the slices of a cell.
        Reals count, slices;
        // The tiles along each side that the cores are at work on together, and the cells along each side of a tile.
        Pair together, cuts;
        std::array<Copies, 2> copies;
    };

    // What reading one operand costs in some waves, in cycles.
    struct Reading {
        // While HBM is busy for this share of the time.
        Reals port(Reals hbm_load) const { return hits + max(stalls, misses + hbm_load * paging - spared); }

        // Of a core's port, for each cell: if all lines hit; for stalls; for misses; and for pages.
        Reals hits, stalls, misses, paging;
        // Of those last two, what a reader with time to spare takes over.
        Reals spared;
        // The share of a cell's time in which its readers ask for all that misses.
        Reals burst;
        Reals hbm, l2;
    };

    // The usual width, in tiles, of a band of the swizzled order.
    static constexpr float BAND = 3;
    // About how many slices apart the readers of a line start when k is shuffled.
    static constexpr float SHUFFLE_GAP = 2;
    // The share of the time for which HBM is busy where pages matter.
    static constexpr float USUAL_LOAD = 0.7F;
    static constexpr float SHORT_MMAD = 10, INSTRUCTIONS_PER_MMAD = 11;

    Cycles cycles(const Waves& waves) const
    {
        const Timing& timing = chip.timing;
        const Reals count = pieces(waves.tiles, cores), slices = pieces(waves.depth, spec.l1[2]);
        const Sharing sharing{
            count,
            slices,
            span(waves.tiles),
            {pieces(waves.tile[0], waves.cell[0]), pieces(waves.tile[1], waves.cell[1])},
            {sources[0].copies(waves.cell[0], waves.depth), sources[1].copies(waves.cell[1], waves.depth)}};
        const Reading a = reading<0>(waves, sharing), b = reading<1>(waves, sharing);
        const Reals multiply = cube(waves.cell, waves.depth), storing = store(waves), hbm = a.hbm + b.hbm;
        // The load and the waits that it causes depend on each other. One step from a usual load is close enough.
        const Reals hbm_load = hbm / max(hbm, count * max(multiply, a.port(all(USUAL_LOAD)) + b.port(all(USUAL_LOAD))));
        const Reals load = a.port(hbm_load) + b.port(hbm_load);
        const Reals in_turn = load + multiply + slices * timing.memory_latency_cycles;
        // The store overlaps the last multiplication and the next tile's first.
        const Reals each = max(max(load, multiply + storing / 2.0F), spec.overlaps_loads ? in_turn / 2.0F : in_turn);
        const Reals ends = min(load, multiply) / slices + storing + 2 * timing.memory_latency_cycles;
        const Reals hbm_idle = (a.hbm * (1.0F - a.burst) + b.hbm * (1.0F - b.burst)) / max(hbm, 1) * each;
        return {softer_max(count * each, max(hbm + hbm_idle, a.l2 + b.l2)), ends};
    }

    // The side that is cut into bands. Each band sweeps the other there and back.
    size_t banded_axis() const { return sides[0] > sides[1] ? 0 : 1; }

    // The largest of the last `count` tiles, which may all lie at an edge.
    Pair largest_of_last(Reals count) const
    {
        const size_t banded = banded_axis(), swept = 1 - banded;
        const Reals bands = pieces(tiles[banded], BAND), width = tiles[banded] - (bands - 1.0F) * BAND;
        Pair largest{};
        largest[banded] = ((width == 1) & (count <= tiles[swept])) ? edges[banded] : tile[banded];
        largest[swept] = ((count <= width) & ((integers(bands) & 1) == 1)) ? edges[swept] : tile[swept];
        return largest;
    }

    // Multiplying a cell, and feeding that from L1.
    Reals cube(const Pair& cell, Reals depth) const
    {
        const Timing& timing = chip.timing;
        const Reals rows = pieces(cell[0], FRACTAL), cols = pieces(cell[1], FRACTAL);
        const Reals down = pieces(cell[0], spec.l0[0]), across = pieces(cell[1], spec.l0[1]);
        const Reals mmads = down * across * pieces(depth, spec.l0[2]);
        const Reals settling = only_where(rows * cols < SHORT_MMAD * down * across, all(timing.mmad_latency_cycles));
        const Reals multiply =
            rows * cols * depth / chip.k_per_cycle[factor] + mmads * (timing.mmad_overhead_cycles + settling);
        const Reals strip = FRACTAL * ceil(depth * bytes_in(factor));
        const Reals feed = strip * (rows / timing.l0a_bytes_per_cycle + cols * down / timing.l0b_bytes_per_cycle) +
                           mmads * (2 * timing.mte1_overhead_cycles);
        // Each operand's load is a loop over the fractals of its shorter side.
        const Reals deep = pieces(min(spec.l0[2], depth), FRACTAL),
                    looped = min(deep, rows / down) + min(deep, cols / across);
        const Reals issue = mmads * (INSTRUCTIONS_PER_MMAD * timing.issue_cycles + looped * timing.loop_issue_cycles);
        const Reals in_turn = multiply + feed + mmads * (timing.mte1_latency_cycles + timing.mmad_latency_cycles);
        return max(issue, spec.overlaps_feeds ? max(multiply, feed) : in_turn);
    }

    // The cycles to store a cell of C, or of partial sums.
    Reals store(const Waves& waves) const
    {
        const Timing& timing = chip.timing;
        const Mask is_part = waves.depth < k;
        const Reals run = ceil(waves.cell[1] * (is_part ? all(bytes_in(CK_F32)) : all(bytes_in(stored))));
        const float shift = misaligned_share(size_of(stored, sources[1].side)) * timing.misaligned_store_cycles;
        const Reals shifts = only_where(~is_part & (waves.cell[1] != sides[1]), shift * pieces(run, LINE));
        return timing.copy_cycles + waves.cell[0] * (run / timing.fixpipe_bytes_per_cycle + shifts);
    }

    Pair span(Reals count) const
    {
        const size_t banded = banded_axis(), swept = 1 - banded;
        const Reals at_once = min(count, cores);
        Pair together{};
        together[swept] = min(tiles[swept], pieces(at_once, min(tiles[banded], BAND)));
        together[banded] = min(tiles[banded], pieces(at_once, together[swept]));
        return together;
    }

    template <size_t AXIS>
    Reading reading(const Waves& waves, const Sharing& sharing) const
    {
        constexpr size_t other = 1 - AXIS;
        const Timing& timing = chip.timing;
        const auto& [count, slices, together, cuts, copies] = sharing;
        const Source& source = sources[AXIS];
        const Copies& own = copies[AXIS];
        const Reals sharers = together[other] * cuts[other];
        // Whichever reader is ahead waits for a miss, so they take turns; fewest do at the edge.
        Reals payers = sharers;
        if (!source.runs_along_k && any(cuts[AXIS] > 1)) {
            // Cells that are narrower than a line also share it with their neighbours.
            const Reals in_line = min(cuts[AXIS], pieces(LINE, source.run_of(waves.cell[AXIS])));
            payers *= min(in_line, pieces(edges[AXIS], waves.cell[AXIS]));
        }
        // A strip of A that stays in L1 serves all of a core's tiles along n.
        const Reals loaded = AXIS == 0 ? (spec.keeps_strip ? 1.0F / min(count, tiles[1]) : all(1)) : all(1);

        // The share of its lines that no earlier wave has brought into L2, for each tile that reads them.
        const Reals cold = only_where(~source.is_padded, 1.0F / tiles[other]);
        // With k shuffled they are not in step, and the one in front is first at most slices.
        const Reals share =
            max(1.0F / payers, only_where(spec.shuffles_k, 1.0F - (payers - 1.0F) * SHUFFLE_GAP / slices));
        // Otherwise, in a single wave, the reader with the small tile at the edge has time to spare for the misses.
        const Mask has_head_start = ~spec.shuffles_k & (waves.tiles <= cores) & (together[other] == tiles[other]);
        const Reals spare =
            only_where(has_head_start, (1.0F - edges[other] / waves.tile[other]) * copies[other].cycles);
        const Reals misses = cold * together[other] * own.lines * timing.line_miss_cycles;

        const Reals strips = waves.tiles / tiles[AXIS], bytes = strips * (sides[AXIS] * k * source.element_bytes);
        const Reals strided_rows =
            whole_strided_rows[AXIS] * (source.runs_along_k ? strips * sides[AXIS] / tile[AXIS] : waves.tiles);
        return {own.cycles * loaded,
                own.stalls * loaded,
                share * misses * loaded,
                share * cold * together[other] * own.paging * loaded,
                share * spare * loaded,
                spec.shuffles_k ? share : all(1),
                (bytes + strided_rows * timing.strided_row_bytes) * cold * hbm_cycles_per_byte(chip),
                bytes * cuts[other] * loaded * cycles_per_byte(chip, timing.l2_gb_s * timing.l2_efficiency)};
    }

    const Specs& spec;
    const Chip& chip;
    // The types that the cube multiplies, and that C has.
    ck_dtype factor, stored;
    float cores;
    std::array<float, 2> sides;
    float k;
    std::array<Source, 2> sources;
    // A tile that is not at an edge, the last along each side, and their numbers along each side of one matrix.
    Pair tile, edges, tiles;
    // Of each operand's copies for such a tile.
    Pair whole_strided_rows;
};

}  // namespace ck::estimate
