// A tensor's values. They are small multiples of a quarter, which every type holds and f32 sums exactly in any order.
#pragma once

#include "formats.hpp"

inline uint64_t scrambled(uint64_t x)
{
    x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27U)) * 0x94d049bb133111eb;
    return x ^ (x >> 31U);
}

// A stack of matrices. Each value follows from its place, so the host keeps no copy.
struct Matrices {
    // One matrix serves for any index.
    double at(size_t matrix, size_t row, size_t column) const
    {
        const uint64_t number = ((count == 1 ? 0 : matrix) * rows + row) * columns + column;
        const int drawn = static_cast<int>(scrambled((seed << 56U) + number) % 9) - 4;
        if (tensor.dtype == CK_E8M0) {
            return std::ldexp(0.5, drawn / 3);
        }
        return drawn * (format.is_integer() || format.bits == 4 ? 1 : 0.25);
    }

    bool runs_down() const { return tensor.layout == CK_COL_MAJOR || tensor.layout == CK_NZ; }
    bool is_blocked() const { return tensor.layout == CK_ZN || tensor.layout == CK_NZ; }
    size_t lines() const { return runs_down() ? columns : rows; }
    size_t length() const { return runs_down() ? rows : columns; }
    size_t strip() const { return 256 / format.bits; }

    size_t pitch() const
    {
        const size_t unit = is_blocked() ? line_unit : format.bits == 4 ? 2 : 1;
        return tensor.pitch != 0 ? tensor.pitch : ((is_blocked() ? lines() : length()) + unit - 1) / unit * unit;
    }

    size_t each() const { return pitch() * (is_blocked() ? (length() + strip() - 1) / strip() * strip() : lines()); }
    size_t bytes() const { return (count * each() * format.bits + 7) / 8; }

    size_t place(size_t matrix, size_t row, size_t column) const
    {
        const size_t line = runs_down() ? column : row, depth = runs_down() ? row : column;
        return matrix * each() +
               (is_blocked() ? (depth / strip() * pitch() + line) * strip() + depth % strip() : line * pitch() + depth);
    }

    std::vector<uint8_t> stored() const
    {
        std::vector<uint8_t> memory(bytes());
        for (size_t index = 0; index < count * rows; ++index) {
            for (size_t column = 0; column < columns; ++column) {
                const size_t matrix = index / rows, row = index % rows;
                format.store(memory, place(matrix, row, column), format.encode(at(matrix, row, column)));
            }
        }
        return memory;
    }

    ck_tensor tensor;
    Format format;
    uint64_t seed;
    // What the lines of a strip are padded to.
    size_t line_unit;
    size_t count, rows, columns;
};
