// What it costs a core to read A or B, by how its lines lie in memory.
#pragma once

#include <algorithm>

#include "lanes.hpp"
#include "recipes.hpp"

namespace ck::estimate {

constexpr float FRACTAL = 16, LINE = LINE_BYTES, BEAT = BEAT_BYTES, SECTOR = SECTOR_BYTES;

inline float bytes_in(ck_dtype dtype) { return real(width_of(dtype)) / 8; }

// The share of rows this many bytes apart that start inside a block.
inline float misaligned_share(size_t pitch)
{
    constexpr size_t block = 32;
    return 1 - real(size_t{1} << __builtin_ctzll(pitch | block)) / block;
}

inline float cycles_per_byte(const Chip& chip, float gb_s) { return chip.mhz / (gb_s * 1e3F); }

inline float hbm_cycles_per_byte(const Chip& chip)
{
    return cycles_per_byte(chip, chip.timing.hbm_gb_s * chip.timing.hbm_efficiency);
}

// The copies of one operand for one tile.
struct Copies {
    // For which they hold the core's port, if every line hits.
    Reals cycles;
    // For which rows that stall hold it too, unless it is waiting for lines anyway.
    Reals stalls;
    // For which they wait for pages, if every line misses and HBM is always busy.
    Reals paging;
    // Of the cache, that they touch.
    Reals lines;
    // That lie apart, and so cost HBM a page each.
    Reals strided_rows;
};

// A or B, of which a tile reads all of k and a part of its side: m or n.
struct Source {
    size_t length() const { return size_of(dtype, runs_along_k ? k : side); }
    Reals run_of(Reals elements) const { return dtype == CK_I4 ? pieces(elements, 2.0F) : elements * element_bytes; }

    // The mean cycles of a row for lying apart from the next, and the share of rows that stall Nd2Nz.
    struct Row {
        Reals gap, stalls;
    };

    // Rows start at multiples of `run` and of `pitch`, of which `in_line` is what exceeds whole lines.
    Row row_of(Reals run, Reals pitch, Integers in_line) const
    {
        const Integers starts = integers(run) | in_line | static_cast<int32_t>(LINE_BYTES);
        const Reals places = reals(starts & -starts), step = min(places, BEAT);
        const Mask all_wait = (run >= pitch) & ((step < BEAT / 4) | ((step < BEAT) & (step != run)));
        // Each step by which a row reaches into its last beat is one place from which it spills into another.
        const Reals reach = reals(((integers(run) - 1) & static_cast<int32_t>(BEAT_BYTES - 1)) + 1);
        return {(1.0F - places / LINE) * timing->request_cycles, all_wait ? all(1) : (reach - step) / BEAT};
    }

    float paging_cycles(size_t pitch) const
    {
        constexpr size_t page = 4096;
        return timing->page_miss_cycles * real(std::min(pitch, page)) / page;
    }

    // For `width` of its side and `depth` of k, slice by slice.
    Copies copies(Reals width, Reals depth) const
    {
        const size_t padded_pitch = (length() + LINE_BYTES - 1) & -LINE_BYTES;
        const auto by_pitch = [&](auto of) { return is_padded ? all(of(padded_pitch)) : all(of(given_pitch)); };
        const Reals slices = pieces(depth, slice_k), moved = width * depth * element_bytes, pitch = by_pitch(real);
        const Reals rows = runs_along_k ? width * slices : depth;
        const Reals run = run_of(runs_along_k ? min(slice_k, depth) : width);
        const Reals lines =
            runs_along_k ? width * pieces(run_of(depth), LINE) : rows * pieces(run, LINE) * min(pitch / LINE, 1);

        const Integers in_line = ~is_padded & static_cast<int32_t>(given_pitch % LINE_BYTES);
        Row each = row_of(run, pitch, in_line);
        if (runs_along_k) {
            const Row last = row_of(run_of(depth - (slices - 1.0F) * slice_k), pitch, in_line);
            const Reals share = 1.0F / slices;
            each = {each.gap + (last.gap - each.gap) * share, each.stalls + (last.stalls - each.stalls) * share};
        }
        const Reals gap = each.gap + timing->row_cycles;
        const Reals gaps = rows * gap + moved * by_pitch(aliasing) * (timing->aliased_row_cycles / LINE);
        const Mask is_strided = (run < pitch) & (rows > slices);
        // No instruction takes a longer pitch, so each row is then a copy of its own.
        const Mask has_beats = (pitch > 0) & (rows > slices) & (pitch <= real(size_of(dtype, UINT16_MAX)));
        const Reals paging = lines * by_pitch([&](size_t bytes) { return paging_cycles(bytes); });
        return {
            moved * (1 / timing->load_bytes_per_cycle) + slices * timing->copy_cycles + only_where(is_strided, gaps),
            only_where(has_beats, rows * each.stalls * timing->stalled_row_cycles),
            only_where(is_strided & has_beats, paging), is_strided ? lines : max(moved / LINE, slices),
            only_where(is_strided & has_beats, rows)};
    }

    // For this many vector cores to copy it to a fast pitch, if they do.
    Reals padding_cycles(const Chip& chip, float matrices, Reals workers) const
    {
        // The rows that pass through UB at once, a line of each.
        constexpr float chunk_rows = 32;
        if (!any(is_padded)) {
            return Reals{};
        }
        const Reals rows = all(real(runs_along_k ? side : k)), bytes = all(real(length()));
        const Reals height = min(rows, chunk_rows), width = min(bytes, LINE);
        const Copies read = Source{timing, CK_I8, 1, 0, 0, given_pitch, true, all(LINE), Mask{}}.copies(height, width);
        const float shift = given_pitch % SECTOR_BYTES == 0 ? 0 : timing->misaligned_load_cycles;
        const Reals load = read.cycles + height * (timing->line_miss_cycles + paging_cycles(given_pitch) + shift);
        const Reals round_trip = load + height * width / timing->store_bytes_per_cycle + timing->memory_latency_cycles;
        const Reals chunks = matrices * pieces(rows, chunk_rows) * pieces(bytes, LINE);
        const Reals own = pieces(chunks, workers) * max(load, round_trip / 2.0F);
        const Reals whole = all(matrices * real(side) * real(k) * element_bytes);
        const Reals from_hbm = whole + chunks * read.strided_rows * timing->strided_row_bytes;
        // What L2 cannot hold beside the original goes out to HBM, and comes back.
        const Reals spilt = max(2.0F * whole - chip.l2_bytes * timing->l2_usable, 0);
        const float hbm = hbm_cycles_per_byte(chip);
        return only_where(is_padded, softer_max(own, from_hbm * hbm) + spilt * hbm);
    }

    const Timing* timing;
    ck_dtype dtype;
    float element_bytes;
    size_t side, k;
    // The bytes between its rows as it is given; 0 if it is read in whole blocks.
    size_t given_pitch;
    // Whether its contiguous rows run along k. Blocks are read as if they did.
    bool runs_along_k;
    Reals slice_k;
    // Whether the vector cores first copy it, so that the cube finds it in L2 with a fast pitch.
    Mask is_padded;
};

}  // namespace ck::estimate
