// What the kernels' Rust has built in, for the host and for the cores.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernel_operator.h"

#define CK_DEVICE __aicore__ inline
#define CK_HOST_DEVICE __host__ __aicore__ inline

namespace ck {

// The rows of a fractal, and the bytes in each of them.
constexpr size_t FRACTAL = 16, BLOCK = 32, FRACTAL_BYTES = FRACTAL * BLOCK;
// The longest pitch, in elements, that a copy to L1 takes.
constexpr size_t MAX_PITCH = 65535;
// The elements along k that share a microscaling scale, and those of a pair of scales.
constexpr size_t MX_BLOCK = 32, MX_DEPTH = 2 * MX_BLOCK;
// After an Mmad of fewer fractals than this, the next one to the same sums needs a barrier.
constexpr size_t SHORT_MMAD = 10;
// The end of UB that calls of several instructions use. It is the part that Ascend C reserves.
constexpr size_t SCRATCH_BYTES = 8192;

CK_HOST_DEVICE constexpr size_t min(size_t a, size_t b) { return b < a ? b : a; }
CK_HOST_DEVICE constexpr size_t max(size_t a, size_t b) { return a < b ? b : a; }
CK_HOST_DEVICE constexpr int32_t min_i32(int32_t a, int32_t b) { return b < a ? b : a; }
CK_HOST_DEVICE constexpr int32_t max_i32(int32_t a, int32_t b) { return a < b ? b : a; }
CK_HOST_DEVICE constexpr size_t div_ceil(size_t a, size_t b) { return a / b + (a % b != 0 ? 1 : 0); }
CK_HOST_DEVICE constexpr size_t next_multiple_of(size_t a, size_t b) { return div_ceil(a, b) * b; }
CK_HOST_DEVICE constexpr size_t saturating_sub(size_t a, size_t b) { return a < b ? 0 : a - b; }
CK_HOST_DEVICE constexpr bool is_multiple_of(size_t a, size_t b) { return b == 0 ? a == 0 : a % b == 0; }

// A core converts only between floats and signed integers.
CK_HOST_DEVICE constexpr float to_float(size_t value)
{
    const bool is_huge = value > size_t{INT64_MAX};
    const auto signed_value = static_cast<int64_t>(is_huge ? value >> 1U | (value & 1U) : value);
    return static_cast<float>(signed_value) * (is_huge ? 2.0F : 1.0F);
}

// Rounds towards zero, and saturates. NaN gives 0.
template <class Float>
CK_HOST_DEVICE constexpr size_t to_size(Float value)
{
    if (value >= Float{0x1p63F}) {
        return value >= Float{0x1p64F} ? SIZE_MAX : 2 * static_cast<size_t>(static_cast<int64_t>(value / 2));
    }
    return value > 0 ? static_cast<size_t>(static_cast<int64_t>(value)) : 0;
}

// Stops the kernel, for a failed assertion or for a call that the chip has no instruction for. As a macro, it is
// reported at its own line.
#if defined(__NPU_ARCH__)
#define CK_REFUSE() AscendC::Trap()
#else
#define CK_REFUSE() __builtin_trap()
#endif

// The message is for the reader.
#define CK_ASSERT(condition, message) ((condition) ? void() : CK_REFUSE())

template <class Value, class = std::enable_if_t<std::is_class_v<Value>>>
CK_HOST_DEVICE constexpr bool operator!=(const Value& a, const Value& b)
{
    return !(a == b);
}

struct Unit {
    friend CK_HOST_DEVICE constexpr bool operator==(Unit /*a*/, Unit /*b*/) { return true; }
};

// An array that is copied like any other value.
template <class Element, size_t LENGTH>
struct Array {
    CK_HOST_DEVICE constexpr Element& operator[](size_t index) { return elements[index]; }
    CK_HOST_DEVICE constexpr const Element& operator[](size_t index) const { return elements[index]; }
    CK_HOST_DEVICE constexpr const Element* begin() const { return elements; }
    CK_HOST_DEVICE constexpr const Element* end() const { return elements + LENGTH; }
    CK_HOST_DEVICE constexpr size_t len() const { return LENGTH; }

    friend CK_HOST_DEVICE constexpr bool operator==(const Array& a, const Array& b)
    {
        for (size_t index = 0; index < a.len(); ++index) {
            if (!(a[index] == b[index])) {
                return false;
            }
        }
        return true;
    }

    Element elements[LENGTH > 0 ? LENGTH : 1];
};

template <size_t LENGTH, class Element>
CK_HOST_DEVICE constexpr Array<Element, LENGTH> repeated(Element element)
{
    Array<Element, LENGTH> array{};
    for (Element& each : array.elements) {
        each = element;
    }
    return array;
}

// A range whose steps stop short of an overflow.
template <class Number>
struct Steps {
    CK_HOST_DEVICE constexpr Steps begin() const { return *this; }
    CK_HOST_DEVICE constexpr Unit end() const { return {}; }
    CK_HOST_DEVICE constexpr bool operator!=(Unit /*end*/) const { return !is_over; }
    CK_HOST_DEVICE constexpr Number operator*() const { return next; }

    CK_HOST_DEVICE constexpr void operator++()
    {
        is_over = static_cast<size_t>(last) - static_cast<size_t>(next) < step;
        next = static_cast<Number>(static_cast<size_t>(next) + step);
    }

    Number next, last;
    size_t step;
    bool is_over;
};

template <class Number>
CK_HOST_DEVICE constexpr Steps<Number> steps_through(Number first, Number last, size_t step = 1)
{
    return {first, last, step, last < first};
}

template <class Number>
CK_HOST_DEVICE constexpr Steps<Number> steps(Number first, Number end, size_t step)
{
    return first < end ? steps_through<Number>(first, end - 1, step) : steps_through<Number>(1, 0);
}

}  // namespace ck
