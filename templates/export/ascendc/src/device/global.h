// A matrix in global memory.
#pragma once

#include "tags.h"

namespace ck {

struct GlobalPlace {
    GM_ADDR start;
    // In elements. For a blocked order, it is the lines that a strip has room for.
    size_t pitch;
    // The bytes to the next matrix of its stack; 0 if it stands for all.
    size_t stride;
    uint32_t matrices, rows, cols;
    // Only read where the order is `Either`.
    bool is_col_major;
};

CK_HOST_DEVICE constexpr Order turned(Order order)
{
    switch (order) {
        case Order::ColMajor: return Order::RowMajor;
        case Order::Zn: return Order::Nz;
        case Order::Nz: return Order::Zn;
        case Order::RowMajor:
        case Order::Either: break;
    }
    return Order::Either;
}

template <TypeId T, Order O>
struct Global {
    static constexpr TypeId TYPE = T;
    static constexpr Order ORDER = O;
    static constexpr bool IS_BLOCKED = O == Order::Zn || O == Order::Nz;

    CK_HOST_DEVICE constexpr size_t rows() const { return at.rows; }
    CK_HOST_DEVICE constexpr size_t cols() const { return at.cols; }
    CK_HOST_DEVICE constexpr size_t pitch() const { return at.pitch; }
    CK_HOST_DEVICE constexpr Fixed<T> dtype() const { return {}; }

    CK_HOST_DEVICE constexpr Order order() const
    {
        return O != Order::Either ? O : at.is_col_major ? Order::ColMajor : Order::RowMajor;
    }

    // The transpose. A contiguous vector stays row-major.
    CK_HOST_DEVICE constexpr Global<T, turned(O)> t() const
    {
        GlobalPlace other = at;
        other.rows = at.cols;
        other.cols = at.rows;
        other.is_col_major = false;
        if (order() == Order::RowMajor) {
            if (rows() == 1) {
                other.pitch = 1;
            } else if (cols() == 1 && pitch() == 1) {
                other.pitch = rows();
            } else {
                other.is_col_major = true;
            }
        }
        return {other};
    }

    CK_HOST_DEVICE constexpr Global line(size_t index) const
    {
        return runs_down() ? block(0, index, rows(), 1) : block(index, 0, 1, cols());
    }

    CK_HOST_DEVICE constexpr Global block(size_t row, size_t col, size_t height, size_t width) const
    {
        const size_t line = runs_down() ? col : row, depth = runs_down() ? row : col;
        Global part = *this;
        part.at.start += bytes_of<T>(IS_BLOCKED ? depth * pitch() + line * PER_BLOCK<T> : line * pitch() + depth);
        part.at.rows = height;
        part.at.cols = width;
        return part;
    }

    // With the padding of its last strip, if it is zN.
    CK_HOST_DEVICE constexpr Global padded() const
    {
        Global wider = *this;
        wider.at.cols = O == Order::Zn ? next_multiple_of(cols(), PER_BLOCK<T>) : cols();
        return wider;
    }

    CK_HOST_DEVICE constexpr bool runs_down() const { return order() == Order::ColMajor || O == Order::Nz; }
    // A line runs in the direction that is contiguous.
    CK_HOST_DEVICE constexpr size_t lines() const { return runs_down() ? cols() : rows(); }
    CK_HOST_DEVICE constexpr size_t length() const { return runs_down() ? rows() : cols(); }
    CK_HOST_DEVICE constexpr size_t strips() const { return div_ceil(length(), PER_BLOCK<T>); }
    // From one line of a plain matrix, or one strip of a blocked one, to the next.
    CK_HOST_DEVICE constexpr size_t pitch_bytes() const { return IS_BLOCKED ? pitch() * BLOCK : bytes_of<T>(pitch()); }

    friend CK_HOST_DEVICE constexpr bool operator==(const Global& a, const Global& b)
    {
        return a.at.start == b.at.start && a.pitch() == b.pitch() && a.at.stride == b.at.stride &&
               a.rows() == b.rows() && a.cols() == b.cols() && a.order() == b.order();
    }

    GlobalPlace at;
};

// A list in global memory that the launch does not write, such as the ends of groups.
struct Indices {
    friend CK_HOST_DEVICE constexpr bool operator==(Indices a, Indices b) { return a.start == b.start; }

    GM_ADDR start;
    // The 32-bit words in an entry. The first holds its value.
    uint32_t words;
};

}  // namespace ck
