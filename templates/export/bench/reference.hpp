// Inputs, and the CPU's answer. Inputs are small multiples of a quarter, which every type holds and
// f32 sums exactly in any order, so the tolerance only has to cover the epilogue and one rounding.
#pragma once

#include <cmath>
#include <cstring>
#include <sstream>

#include "catlass_kernels.h"
#include "shapes.hpp"

// An integer has no bits of exponent.
struct Format {
    size_t bytes;
    int exponent_bits, fraction_bits;
};

inline Format format_of(ck_dtype dtype)
{
    switch (dtype) {
    case CK_F16: return {2, 5, 10};
    case CK_BF16: return {2, 8, 7};
    case CK_F8E4M3: return {1, 4, 3};
    case CK_F8E5M2: return {1, 5, 2};
    case CK_I8: return {1, 0, 0};
    case CK_I32: return {4, 0, 0};
    default: return {4, 8, 23};
    }
}

// Only for what `draw` gives: zero, or a normal number that needs no rounding.
inline uint32_t encode(double value, Format format)
{
    if (format.exponent_bits == 0 || value == 0) {
        return static_cast<uint32_t>(static_cast<int32_t>(value));
    }
    int exponent = 0;
    const double fraction = 2 * std::frexp(std::fabs(value), &exponent) - 1;
    const uint32_t biased = exponent - 2 + (1 << (format.exponent_bits - 1));
    const uint32_t sign = value < 0 ? 1u << format.exponent_bits : 0;
    return (sign | biased) << format.fraction_bits | static_cast<uint32_t>(std::ldexp(fraction, format.fraction_bits));
}

// Only for the types of C. An infinity is as wrong as a NaN here.
inline double decode(uint32_t bits, Format format)
{
    if (format.exponent_bits == 0) {
        return bits == 0x7f7f7f7f ? NAN : static_cast<double>(static_cast<int32_t>(bits));
    }
    const int top = (1 << format.exponent_bits) - 1, biased = (bits >> format.fraction_bits) & top;
    const double fraction = std::ldexp(bits & ((1u << format.fraction_bits) - 1), -format.fraction_bits);
    const double size = biased == top ? NAN : std::ldexp(fraction + (biased != 0), std::max(biased, 1) - top / 2);
    return bits >> (format.exponent_bits + format.fraction_bits) ? -size : size;
}

inline uint64_t scrambled(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
}

// A stack of matrices. Each value follows from its place, so the host keeps no copy.
struct Input {
    ck_tensor tensor;
    uint64_t seed;
    size_t matrices, rows, columns;

    int draw(size_t matrix, size_t row, size_t column) const
    {
        return static_cast<int>(scrambled((seed << 56) + (matrix * rows + row) * columns + column) % 9) - 4;
    }

    double unit() const { return format_of(tensor.dtype).exponent_bits == 0 ? 1 : 0.25; }
    double at(size_t matrix, size_t row, size_t column) const { return unit() * draw(matrix, row, column); }

    std::vector<uint8_t> bytes() const
    {
        const Format format = format_of(tensor.dtype);
        uint32_t codes[9];
        for (int step = -4; step <= 4; ++step) {
            codes[step + 4] = encode(unit() * step, format);
        }
        const bool runs_down = tensor.layout == CK_COL_MAJOR || tensor.layout == CK_NZ;
        const bool is_blocked = tensor.layout == CK_ZN || tensor.layout == CK_NZ;
        const size_t lines = runs_down ? columns : rows, length = runs_down ? rows : columns;
        const size_t strip = 32 / format.bytes, height = (lines + 15) / 16 * 16;
        const size_t each = is_blocked ? height * ((length + strip - 1) / strip * strip) : rows * columns;
        std::vector<uint8_t> stored(matrices * each * format.bytes);
        for (size_t matrix = 0; matrix < matrices; ++matrix) {
            for (size_t row = 0; row < rows; ++row) {
                for (size_t column = 0; column < columns; ++column) {
                    const size_t line = runs_down ? column : row, depth = runs_down ? row : column;
                    const size_t place =
                        is_blocked ? (depth / strip * height + line) * strip + depth % strip : line * length + depth;
                    std::memcpy(&stored[(matrix * each + place) * format.bytes], &codes[draw(matrix, row, column) + 4], format.bytes);
                }
            }
        }
        return stored;
    }
};

class Reference {
public:
    Reference(const ck_call& call, const std::vector<int32_t>& ends)
        : a{call.a, 1, call.batch, call.m, call.k},
          b{call.b, 2, call.grouping == CK_GROUPS_ALONG_M ? call.groups : call.batch, call.k, call.n},
          bias{call.bias, 3, 1, 1, call.n}, residual{call.residual, 4, 1, call.m, call.n},
          row_scale{call.row_scale, 5, 1, call.m, 1}, col_scale{call.col_scale, 6, 1, 1, call.n},
          call(call), ends(ends), steps(cells_of(call.epilogue, ",")), format(format_of(call.c.dtype))
    {}

    const Input a, b, bias, residual, row_scale, col_scale;

    bool has_step(const char* name) const { return std::find(steps.begin(), steps.end(), name) != steps.end(); }

    // A C that decodes as NaN, so that an element that is never written fails.
    std::vector<uint8_t> blank_output() const
    {
        const size_t matrices = call.grouping == CK_GROUPS_ALONG_K ? call.groups : call.batch;
        return std::vector<uint8_t>(matrices * call.m * call.n * format.bytes, 0x7f | (format.exponent_bits ? 0x80 : 0));
    }

    // What is wrong with C, or nothing. Every element must be finite. All are compared if the CPU can
    // do that in about a second; otherwise the first, the last and a scattered sample.
    std::string check(const std::vector<uint8_t>& c) const
    {
        const size_t count = call.grouping == CK_GROUPS_ALONG_M ? size_t(ends.back()) * call.n : c.size() / format.bytes;
        const uint64_t one_in = 1 + count * call.k / MOST_PRODUCTS;
        for (size_t index = 0; index < count; ++index) {
            uint32_t bits = 0;
            std::memcpy(&bits, &c[index * format.bytes], format.bytes);
            const double got = decode(bits, format);
            if (!std::isnan(got) && index + 1 < count && scrambled(index) % one_in != 0) {
                continue;
            }
            const size_t matrix = index / call.n / call.m, row = index / call.n % call.m, column = index % call.n;
            const Expected want = expected(matrix, row, column);
            // Put this way round, a NaN fails.
            if (!(std::fabs(got - want.value) <= want.tolerance)) {
                std::ostringstream message;
                message << "C[" << matrix << "][" << row << "][" << column << "] is " << got << ", not " << want.value;
                return message.str();
            }
        }
        return "";
    }

private:
    static constexpr uint64_t MOST_PRODUCTS = 1 << 27;

    struct Expected {
        double value, tolerance;
    };

    double product(size_t matrix, size_t row, size_t column) const
    {
        size_t of_a = matrix, of_b = matrix, first = 0, last = call.k;
        if (call.grouping == CK_GROUPS_ALONG_M) {
            of_b = std::upper_bound(ends.begin(), ends.end(), static_cast<int32_t>(row)) - ends.begin();
        } else if (call.grouping == CK_GROUPS_ALONG_K) {
            of_a = of_b = 0;
            first = matrix == 0 ? 0 : ends[matrix - 1];
            last = ends[matrix];
        }
        int64_t sum = 0;
        for (size_t depth = first; depth < last; ++depth) {
            sum += a.draw(of_a, row, depth) * b.draw(of_b, depth, column);
        }
        return sum * a.unit() * b.unit();
    }

    Expected expected(size_t matrix, size_t row, size_t column) const
    {
        double x = product(matrix, row, column), largest = 1;
        for (const std::string& step : steps) {
            largest = std::max(largest, std::fabs(x));
            if (step == "bias") {
                x += bias.at(0, 0, column);
            } else if (step == "residual") {
                x += residual.at(0, row, column);
            } else if (step == "row_scale") {
                x *= row_scale.at(0, row, 0);
            } else if (step == "col_scale") {
                x *= col_scale.at(0, 0, column);
            } else if (step == "relu") {
                x = std::max(x, 0.0);
            } else if (step == "silu") {
                x /= 1 + std::exp(-x);
            } else if (step == "gelu_tanh") {
                x *= (1 + std::tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))) / 2;
            }
        }
        const double rounding = std::ldexp(std::fabs(x), -format.fraction_bits);
        return {x, format.exponent_bits == 0 ? 0 : rounding + 1e-4 * largest};
    }

    const ck_call call;
    const std::vector<int32_t> ends;
    const std::vector<std::string> steps;
    const Format format;
};
