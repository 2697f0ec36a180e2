// A matrix in UB, and how it is cut into the repeats of vector instructions.
#pragma once

#include "local.h"

namespace ck {

constexpr size_t REPEAT_BYTES = 256, REPEAT_BLOCKS = REPEAT_BYTES / BLOCK;
// The most repeats in an instruction, and the most blocks from one to the next.
constexpr size_t MOST_REPEATS = 255;

template <TypeId T>
struct Rows {
    // `col` starts a block.
    CK_DEVICE Rows block(size_t row, size_t col, size_t height, size_t width) const
    {
        return {offset + row * pitch + (is_spread ? 0 : bytes_of<T>(col)), pitch, height, width, is_spread};
    }

    // Up to `most` rows, from `first` on.
    CK_DEVICE Rows band(size_t first, size_t most) const { return block(first, 0, min(most, rows - first), cols); }
    CK_DEVICE Rows with_cols(size_t width) const { return {offset, pitch, rows, width, is_spread}; }

    // The same bytes, as elements of another type.
    template <TypeId U>
    CK_DEVICE Rows<U> as() const
    {
        return {offset, pitch, rows, bytes_of<T>(cols) * 8 / BITS<U>, is_spread};
    }

    CK_DEVICE bool has_no_gaps() const { return is_spread ? pitch == 0 : cols * BITS<T> == 8 * pitch; }

    size_t offset;
    // The bytes from one row to the next. With 0, one row stands for all.
    size_t pitch;
    size_t rows, cols;
    // Whether each row is one block of equal elements, which stands for all its blocks.
    bool is_spread;
};

template <TypeId T>
constexpr TypeId IN_UB = T == TypeId::Hf32 ? TypeId::F32 : T;

template <class Matrix>
CK_DEVICE Rows<IN_UB<Matrix::TYPE>> rows_of(Matrix matrix)
{
    return {matrix.at.offset, matrix.at.pitch, matrix.rows(), matrix.cols(), false};
}

// Makes each matrix one long row, if none of them has gaps.
template <class... Matrices>
CK_DEVICE void flatten(Matrices&... all)
{
    if ((all.has_no_gaps() && ...)) {
        ((all = {all.offset, all.pitch * all.rows, 1, all.rows * all.cols, all.is_spread}), ...);
    }
}

// One operand of a vector instruction. The strides are in blocks.
struct Blocks {
    // After so many repeats, in the instruction of this index in a sweep.
    CK_DEVICE Blocks from(size_t repeat, size_t instruction) const
    {
        return {offset + repeat * repeat_stride * BLOCK + instruction * step, block_stride, repeat_stride, step};
    }

    size_t offset;
    uint8_t block_stride, repeat_stride;
    // The bytes from one instruction of a sweep to the next.
    size_t step;
};

struct Mask {
    CK_DEVICE static Mask first(size_t lanes)
    {
        return {{lanes >= 64 ? UINT64_MAX : (uint64_t{1} << lanes) - 1, lanes > 64 ? UINT64_MAX >> (128 - lanes) : 0}};
    }

    // Sets `bits` from `lane` on. They do not cross from one word to the other.
    CK_DEVICE void add(uint64_t bits, size_t lane) { words[lane / 64] |= bits << lane % 64; }

    uint64_t words[2];
};

// Instructions that differ only in their addresses. Two sweeps cover a matrix: one of whole repeats, and one
// of what is left.
struct Sweep {
    enum class Way : uint8_t {
        // A repeat takes part of a row, the next the same part of the next row, and the next instruction the next part.
        Down,
        // The next repeat takes the next part, and the next instruction the next row.
        Across,
        // A repeat takes eight rows of one block each.
        Packed,
    };

    // `widest` is the longest pitch among the operands, and `lanes` the elements in a repeat.
    template <TypeId T>
    CK_DEVICE static Sweep over(Rows<T> to, size_t widest, size_t lanes, bool can_pack, bool is_rest)
    {
        if (can_pack && to.rows > 1 && to.cols <= PER_BLOCK<T> && widest / BLOCK * REPEAT_BLOCKS <= MOST_REPEATS) {
            const size_t whole = to.rows / REPEAT_BLOCKS, rest = to.rows % REPEAT_BLOCKS;
            Mask mask{};
            for (size_t row = 0; row < (is_rest ? rest : REPEAT_BLOCKS); ++row) {
                mask.add(Mask::first(to.cols).words[0], row * PER_BLOCK<T>);
            }
            return {Way::Packed, is_rest ? to.rows - rest : 0, 0, lanes, mask, is_rest ? min(rest, 1) : whole, 1};
        }
        const size_t rest = to.cols % lanes, parts = is_rest ? min(rest, 1) : to.cols / lanes;
        const size_t col = is_rest ? to.cols - rest : 0;
        const Mask mask = Mask::first(is_rest ? rest : lanes);
        if (parts > 0 && parts < to.rows && widest / BLOCK <= MOST_REPEATS) {
            return {Way::Down, 0, col, lanes, mask, to.rows, parts};
        }
        return {Way::Across, 0, col, lanes, mask, parts, to.rows};
    }

    template <TypeId T>
    CK_DEVICE Blocks through(Rows<T> matrix) const
    {
        const size_t start = matrix.block(row, col, 0, 0).offset, part = matrix.is_spread ? 0 : bytes_of<T>(lanes);
        const uint8_t adjacent = matrix.is_spread ? 0 : 1, down = matrix.pitch / BLOCK;
        switch (way) {
            case Way::Down: return {start, adjacent, down, part};
            case Way::Across: return {start, adjacent, static_cast<uint8_t>(part / BLOCK), matrix.pitch};
            case Way::Packed: break;
        }
        return {start, down, static_cast<uint8_t>(REPEAT_BLOCKS * down), 0};
    }

    Way way;
    size_t row, col, lanes;
    Mask mask;
    // In all, and so before they are cut into instructions of at most 255.
    size_t repeats;
    size_t instructions;
};

// The tiles of a matrix, in the order of its rows.
class Tiles {
public:
    CK_DEVICE Tiles(size_t rows, size_t cols, size_t elements)
        : rows(rows), cols(cols), wide(min(cols, elements)), high(elements / next_multiple_of(max(wide, 1), FRACTAL))
    {
    }

    CK_DEVICE bool has_more() const { return row < rows && col < cols; }

    CK_DEVICE void advance()
    {
        col += wide;
        if (col >= cols) {
            col = 0;
            row += high;
        }
    }

    template <TypeId T>
    CK_DEVICE Rows<T> of(Rows<T> matrix) const
    {
        return matrix.block(row, col, min(high, rows - row), min(wide, cols - col));
    }

private:
    size_t rows, cols, wide, high, row = 0, col = 0;
};

}  // namespace ck
