// Numbers for several recipes side by side, so that one pass of the estimate serves them all.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ck::estimate {

// What every host's vector unit holds.
constexpr size_t LANES = 4;

using Reals = float __attribute__((vector_size(LANES * sizeof(float))));
using Integers = int32_t __attribute__((vector_size(LANES * sizeof(int32_t))));
// What a comparison gives: all ones where it holds.
using Mask = Integers;

inline float real(size_t count) { return static_cast<float>(static_cast<int64_t>(count)); }
inline Reals all(float value) { return value - Reals{}; }
inline Reals reals(Integers values) { return __builtin_convertvector(values, Reals); }
inline Integers integers(Reals values) { return __builtin_convertvector(values, Integers); }
inline bool any(Mask mask) { return ((mask[0] | mask[1]) | (mask[2] | mask[3])) != 0; }

inline Reals min(Reals a, Reals b) { return a < b ? a : b; }
inline Reals max(Reals a, Reals b) { return a > b ? a : b; }
inline Reals min(Reals a, float b) { return min(a, all(b)); }
inline Reals max(Reals a, float b) { return max(a, all(b)); }
inline Reals only_where(Mask mask, Reals values) { return mask ? values : Reals{}; }

// A float of at least 2^23 has no fraction.
inline Reals rounded(Reals values) { return (values + 0x1p23F) - 0x1p23F; }

inline Reals ceil(Reals values)
{
    const Reals nearest = rounded(values);
    return nearest + only_where(nearest < values, all(1));
}

inline Reals floor(Reals values)
{
    const Reals nearest = rounded(values);
    return nearest - only_where(nearest > values, all(1));
}

// The number of pieces of at most `size` in `total`.
template <class Total, class Size>
Reals pieces(Total total, Size size)
{
    return ceil(total / size);
}

// The longer of two limits, and a little more where they are close and get in each other's way.
inline Reals softer_max(Reals a, Reals b)
{
    const Reals longer = max(max(a, b), 1), ratio = min(a, b) / longer, fourth = (ratio * ratio) * (ratio * ratio);
    // The eighth root of 1 + x, for x from 0 to 1, to within a part in a million.
    const Reals x = fourth * fourth;
    return longer * (1.0F + x * (0.12498949F +
                                 x * (-0.05447059F +
                                      x * (0.03262953F + x * (-0.01914556F + x * (0.00823700F + x * -0.00173226F))))));
}

}  // namespace ck::estimate
