// Transpositions, and the repeating of a column, which both come from TransDataTo5HD.
#pragma once

#include "casts.h"

namespace ck {

class Transposes : public Casts {
protected:
    // The rows of a column that are spread at a time.
    static constexpr size_t SPREAD_ROWS = 64;

    // The instruction has no mask, so the edges go through scratch.
    template <TypeId T>
    CK_DEVICE void transpose_rows(Rows<T> to, Rows<T> x)
    {
        constexpr size_t edge_bytes = 2048, longest = edge_bytes / bytes_of<T>(HIGH<T>);
        const size_t rows = x.rows / HIGH<T> * HIGH<T>, cols = x.cols / WIDE<T> * WIDE<T>;
        transpose_units(to, x.block(0, 0, rows, cols));
        for (size_t row = 0; row < x.rows; row += HIGH<T>) {
            for (size_t col = row < rows ? cols : 0; col < x.cols; col += longest) {
                const Scope scope(*this);
                const Rows<T> edge = x.block(row, col, min(HIGH<T>, x.rows - row), min(longest, x.cols - col));
                const Rows<T> turned = take_scratch<T>(next_multiple_of(edge.cols, WIDE<T>), HIGH<T>);
                transpose_units(turned, edge);
                copy(to.block(col, row, edge.cols, edge.rows), turned.block(0, 0, edge.cols, edge.rows));
            }
        }
    }

    // No instruction transposes i4, so it passes through f16, one block of 16 rows of the target at a time.
    template <TypeId T>
    CK_DEVICE void transpose_nibbles(Rows<T> to, Rows<T> x)
    {
        constexpr size_t side = PER_BLOCK<T>;
        const Scope scope(*this);
        const auto wide = take_scratch<TypeId::F16>(FRACTAL, side), turned = take_scratch<TypeId::F16>(FRACTAL, side);
        for (size_t row = 0; row < x.rows; row += side) {
            const size_t rows = min(side, x.rows - row), even_rows = next_multiple_of(rows, 2);
            for (size_t col = 0; col < x.cols; col += FRACTAL) {
                const size_t cols = min(FRACTAL, x.cols - col), before = col % side;
                for (size_t first = 0; first < rows; first += FRACTAL) {
                    const size_t lines = min(FRACTAL, rows - first), length = next_multiple_of(before + cols, 2);
                    convert(wide.block(0, 0, lines, length), x.block(row + first, col - before, lines, length), false);
                    transpose_units(turned.block(0, first, 0, 0), wide.block(0, before, lines, cols));
                }
                convert(to.block(col, row, cols, even_rows), turned.block(0, 0, cols, even_rows), false);
            }
        }
    }

    // Whether a source is a column with an element for each row, which is spread a few rows at a time.
    template <TypeId T>
    CK_DEVICE static bool is_column(Rows<T> source, size_t cols)
    {
        return source.cols < cols && source.pitch > 0;
    }

    // A source as wide as `cols`. Each element of a column fills a block in scratch.
    template <TypeId T>
    CK_DEVICE Rows<T> spread(Rows<T> source, size_t cols)
    {
        if (source.cols >= cols) {
            return source;
        }
        const size_t rows = source.pitch == 0 ? 1 : source.rows, padded = next_multiple_of(rows, FRACTAL);
        const size_t blocks = take_scratch<TypeId::U16>(padded, FRACTAL).offset;
        const Scope scope(*this);
        // The first line of the transpose of 16 rows has their elements side by side.
        const size_t lines = take_scratch<TypeId::U16>(padded, FRACTAL).offset;
        for (size_t first = 0; first < rows; first += FRACTAL) {
            issue_transpose(lines + first * BLOCK, BLOCK, 1, source.block(first, 0, rows - first, 1), 0, {});
        }
        AscendC::PipeBarrier<PIPE_V>();
        for (size_t first = 0; first < rows; first += FRACTAL) {
            AscendC::Brcb(local_at<Unsigned<T>>(blocks + first * BLOCK), local_at<Unsigned<T>>(lines + first * BLOCK),
                          2, AscendC::BrcbRepeatParams(1, REPEAT_BLOCKS));
        }
        AscendC::PipeBarrier<PIPE_V>();
        return {blocks, min(source.pitch, BLOCK), source.rows, cols, true};
    }

private:
    // The rows and columns that are transposed as one.
    template <TypeId T>
    static constexpr size_t HIGH = BITS<T> == 8 ? 32 : FRACTAL;
    template <TypeId T>
    static constexpr size_t WIDE = PER_BLOCK<T>;

    // From 16 rows of `x` to 16 blocks, of which `per_row` lie side by side. Past its last row that one stands in,
    // so that nothing outside the matrix is read.
    template <TypeId T>
    CK_DEVICE static void issue_transpose(size_t to, size_t pitch, size_t per_row, Rows<T> x, size_t first_row,
                                          const AscendC::TransDataTo5HDParams& params)
    {
        uint64_t targets[FRACTAL], sources[FRACTAL];
        for (size_t at = 0; at < FRACTAL; ++at) {
            targets[at] = address_of(to + at / per_row * pitch + at % per_row * BLOCK);
            sources[at] = address_of(x.offset + min(first_row + at, x.rows - 1) * x.pitch);
        }
        AscendC::TransDataTo5HD<Unsigned<T>>(targets, sources, params);
    }

    CK_DEVICE static uint64_t address_of(size_t offset) { return local_at<uint8_t>(offset).GetPhyAddr(); }

    // Writes whole units. Only a single row of them may be lower.
    template <TypeId T>
    CK_DEVICE static void transpose_units(Rows<T> to, Rows<T> x)
    {
        const size_t across = div_ceil(x.cols, WIDE<T>);
        for (size_t first = 0; first < across; first += MOST_REPEATS) {
            const size_t repeats = min(MOST_REPEATS, across - first);
            // Bytes go in four quarters, each from one half of the source's blocks to one half of the target's.
            for (size_t quarter = 0; quarter < (BITS<T> == 8 ? 4 : 1); ++quarter) {
                const size_t down = quarter / 2, right = quarter % 2;
                const AscendC::TransDataTo5HDParams params(down == 1, right == 1, repeats,
                                                           repeats > 1 ? WIDE<T> * to.pitch / BLOCK : 0, repeats > 1);
                for (size_t row = 0; row < x.rows; row += HIGH<T>) {
                    issue_transpose(to.block(first * WIDE<T> + FRACTAL * right, row, 0, 0).offset, to.pitch,
                                    BITS<T> == 32 ? 2 : 1, x.block(row, first * WIDE<T>, x.rows - row, 0),
                                    FRACTAL * down, params);
                }
                AscendC::PipeBarrier<PIPE_V>();
            }
        }
    }
};

}  // namespace ck
