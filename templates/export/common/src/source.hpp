// What it costs a core to read A or B, by how its lines lie in memory.
#pragma once

#include "lanes.hpp"
#include "recipes.hpp"

namespace ck::estimate {

constexpr float FRACTAL = 16, LINE = LINE_BYTES, SECTOR = SECTOR_BYTES;

inline float bytes_in(ck_dtype dtype) { return real(width_of(dtype)) / 8; }

// The share of rows this many bytes apart that start off a sector.
inline float misaligned_share(size_t pitch)
{
    return 1 - real(size_t{1} << __builtin_ctzll(pitch | SECTOR_BYTES)) / SECTOR;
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
    // Of the cache, that they touch.
    Reals lines;
    // That lie apart, and so cost HBM a page each.
    Reals strided_rows;
};

// A or B, of which a tile reads all of k and a part of its side: m or n.
struct Source {
    size_t length() const { return size_of(dtype, runs_along_k ? k : side); }
    Reals run_of(Reals elements) const { return dtype == CK_I4 ? pieces(elements, 2.0F) : elements * element_bytes; }

    // The mean extra cycles to read a row of `run` bytes, when rows start at multiples of it and of the given pitch.
    Reals row_penalty(Reals run) const
    {
        const Integers starts = integers(run) | static_cast<int32_t>(given_pitch % LINE_BYTES | LINE_BYTES);
        const Integers step = starts & -starts;
        const Reals split = reals((integers(min(run, LINE)) - 1) & -step) / LINE;
        const Reals misaligned = 1.0F - min(reals(step) / SECTOR, 1);
        return (is_aliased(given_pitch) ? timing->aliased_row_cycles : 0) + split * timing->split_row_cycles +
               misaligned * pieces(run, LINE) * timing->misaligned_load_cycles;
    }

    // For `width` of its side and `depth` of k, slice by slice.
    Copies copies(Reals width, Reals depth) const
    {
        const Reals slices = pieces(depth, slice_k), moved = width * depth * element_bytes;
        const Reals pitch = is_padded ? all(real((length() + LINE_BYTES - 1) & -LINE_BYTES)) : all(real(given_pitch));
        const Reals rows = runs_along_k ? width * slices : depth;
        const Reals run = run_of(runs_along_k ? min(slice_k, depth) : width), lines_in_run = pieces(run, LINE);
        const Reals lines =
            runs_along_k ? width * pieces(run_of(depth), LINE) : rows * lines_in_run * min(pitch / LINE, 1);

        // No instruction takes such a pitch, so each row is a copy of its own.
        const bool is_far = given_pitch > size_of(dtype, UINT16_MAX);
        Reals each = timing->row_cycles + row_penalty(run);
        if (is_far) {
            each = timing->copy_cycles + misaligned_share(given_pitch) * lines_in_run * timing->misaligned_load_cycles;
        } else if (runs_along_k) {
            const Reals last = timing->row_cycles + row_penalty(run_of(depth - (slices - 1.0F) * slice_k));
            each += (last - each) / slices;
        }
        const Mask has_rows = (run < pitch) & (rows > slices);
        return {moved * (1 / timing->load_bytes_per_cycle) + slices * timing->copy_cycles +
                    only_where(has_rows, rows * (is_padded ? all(timing->row_cycles) : each)),
                has_rows ? lines : max(moved / LINE, slices),
                only_where(is_far ? has_rows & is_padded : has_rows, rows)};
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
        const Reals load = read.cycles + height * timing->line_miss_cycles;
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
