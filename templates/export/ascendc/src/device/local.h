// A matrix in one of a core's own buffers.
#pragma once

#include "tags.h"

namespace ck {

struct LocalPlace {
    uint32_t offset;
    // The bytes from one row (Rows), strip (Zn, Nz) or band (Zz) to the next.
    uint32_t pitch;
    uint32_t rows, cols;
    uint8_t slot, event;
    // Whether it is a part of a matrix, so that what follows its lines may not be padding.
    bool is_part;
};

// A matrix in a ring also has the pipes that fill and empty it.
template <SpaceId S, LayoutId L, TypeId T, PipeId PRODUCER = PipeId::None, PipeId CONSUMER = PipeId::None>
struct Local {
    static constexpr SpaceId SPACE = S;
    static constexpr LayoutId LAYOUT = L;
    static constexpr TypeId TYPE = T;
    // The elements in one line of a fractal, and their bytes.
    static constexpr size_t WIDTH = S == SpaceId::L0c ? FRACTAL : PER_BLOCK<T>, LINE_BYTES = bytes_of<T>(WIDTH);

    CK_HOST_DEVICE constexpr size_t rows() const { return at.rows; }
    CK_HOST_DEVICE constexpr size_t cols() const { return at.cols; }
    CK_HOST_DEVICE constexpr size_t slot() const { return at.slot; }
    CK_HOST_DEVICE constexpr size_t fractals() const { return div_ceil(rows(), FRACTAL) * div_ceil(cols(), FRACTAL); }

    // The same place, as a matrix of the same shape in a type that is no wider.
    template <TypeId U>
    CK_HOST_DEVICE constexpr Local<S, L, U, PRODUCER, CONSUMER> holding(Fixed<U> /*type*/) const
    {
        const Local<S, L, U, PRODUCER, CONSUMER> other{at};
        return BITS<U> == BITS<T> ? other : other.dense(rows(), cols());
    }

    // With the padding that makes each row whole blocks.
    CK_HOST_DEVICE constexpr Local padded() const
    {
        Local wider = *this;
        wider.at.cols = L == LayoutId::Rows ? next_multiple_of(cols(), PER_BLOCK<T>) : cols();
        return wider;
    }

    CK_HOST_DEVICE constexpr Local line(size_t index) const
    {
        return L == LayoutId::Nz ? block(0, index, rows(), 1) : block(index, 0, 1, cols());
    }

    CK_HOST_DEVICE constexpr Local block(size_t row, size_t col, size_t height, size_t width) const
    {
        const size_t line = L == LayoutId::Nz ? col : row, depth = L == LayoutId::Nz ? row : col;
        Local part = *this;
        if constexpr (L == LayoutId::Rows) {
            part.at.offset += line * at.pitch + bytes_of<T>(depth);
        } else if constexpr (L == LayoutId::Zz) {
            part.at.offset += line / FRACTAL * at.pitch + depth / WIDTH * FRACTAL_BYTES;
        } else {
            part.at.offset += depth / WIDTH * at.pitch + line * LINE_BYTES;
        }
        part.at.is_part = at.is_part || height != rows() || width != cols();
        part.at.rows = height;
        part.at.cols = width;
        return part;
    }

    // The sums of one block, when L0C is filled block by block. Each block is a dense matrix of its own.
    CK_HOST_DEVICE constexpr Local part(size_t row, size_t col, size_t height, size_t width) const
    {
        Local sums = dense(height, width);
        sums.at.offset +=
            bytes_of<T>(row * next_multiple_of(cols(), FRACTAL) + col * next_multiple_of(height, FRACTAL));
        return sums;
    }

    // A matrix at the same address, with no gaps but its padding.
    CK_HOST_DEVICE constexpr Local dense(size_t height, size_t width) const
    {
        Local matrix = *this;
        matrix.at.rows = height;
        matrix.at.cols = width;
        matrix.at.pitch = matrix.dense_pitch();
        return matrix;
    }

    CK_HOST_DEVICE constexpr size_t dense_pitch() const
    {
        if constexpr (L == LayoutId::Rows) {
            return next_multiple_of(bytes_of<T>(length()), BLOCK);
        } else {
            return L == LayoutId::Zz ? strips() * FRACTAL_BYTES : next_multiple_of(lines(), FRACTAL) * LINE_BYTES;
        }
    }

    CK_HOST_DEVICE constexpr bool is_empty() const { return at.rows == 0 || at.cols == 0; }
    // A line runs in the direction that is contiguous.
    CK_HOST_DEVICE constexpr size_t lines() const { return L == LayoutId::Nz ? cols() : rows(); }
    CK_HOST_DEVICE constexpr size_t length() const { return L == LayoutId::Nz ? rows() : cols(); }
    CK_HOST_DEVICE constexpr size_t strips() const { return div_ceil(length(), WIDTH); }
    // The bytes from one band of 16 lines to the next, and from one strip to the next.
    CK_HOST_DEVICE constexpr size_t band_step() const { return L == LayoutId::Zz ? at.pitch : FRACTAL * LINE_BYTES; }
    CK_HOST_DEVICE constexpr size_t strip_step() const { return L == LayoutId::Zz ? FRACTAL * LINE_BYTES : at.pitch; }

    friend CK_HOST_DEVICE constexpr bool operator==(const Local& a, const Local& b)
    {
        return a.at.offset == b.at.offset && a.at.pitch == b.at.pitch && a.rows() == b.rows() && a.cols() == b.cols() &&
               a.slot() == b.slot() && a.at.event == b.at.event && a.at.is_part == b.at.is_part;
    }

    LocalPlace at;
};

}  // namespace ck
