// The functions of epilogues, on values that a kernel has only within some error.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <vector>

namespace bounded {

struct Bounded {
    double value;
    // It is infinite near a pole, outside a domain and past f32's range, where any result is taken.
    double error;
};

inline Bounded exactly(double value) { return {value, 0}; }

// The error is the most that the result moves at the ends of its arguments' errors, and a few roundings of f32
// on values up to `scale`.
template <class Function>
Bounded apply(Function function, Bounded x, Bounded y = {0, 0}, double scale = 0)
{
    const double value = function(x.value, y.value);
    double error = 0;
    for (const double a : {x.value - x.error, x.value + x.error}) {
        for (const double b : {y.value - y.error, y.value + y.error}) {
            const double moved = std::fabs(function(a, b) - value);
            error = std::isnan(moved) ? HUGE_VAL : std::max(error, moved);
        }
    }
    error += 0x1p-20 * std::max(std::fabs(value), scale) + FLT_MIN;
    const bool is_known = std::isfinite(x.error + y.error) && std::fabs(value) + error <= FLT_MAX;
    return {value, is_known ? error : HUGE_VAL};
}

// A kernel approximates these to a share of their argument, or of one.
template <class Function>
Bounded activate(Function function, Bounded x)
{
    return apply([&](double a, double /*b*/) { return function(a); }, x, {0, 0}, 4 * std::max(std::fabs(x.value), 1.0));
}

inline Bounded add(Bounded x, Bounded y)
{
    return apply([](double a, double b) { return a + b; }, x, y);
}
inline Bounded sub(Bounded x, Bounded y)
{
    return apply([](double a, double b) { return a - b; }, x, y);
}
inline Bounded mul(Bounded x, Bounded y)
{
    return apply([](double a, double b) { return a * b; }, x, y);
}
inline Bounded max(Bounded x, Bounded y)
{
    return apply([](double a, double b) { return std::max(a, b); }, x, y);
}
inline Bounded min(Bounded x, Bounded y)
{
    return apply([](double a, double b) { return std::min(a, b); }, x, y);
}
inline Bounded abs(Bounded x) { return {std::fabs(x.value), x.error}; }
inline Bounded exp(Bounded x)
{
    return apply([](double a, double /*b*/) { return std::exp(a); }, x);
}
inline Bounded ln(Bounded x)
{
    return apply([](double a, double /*b*/) { return std::log(a); }, x, {0, 0}, 1);
}
inline Bounded sqrt(Bounded x)
{
    return apply([](double a, double /*b*/) { return std::sqrt(a); }, x);
}

inline Bounded div(Bounded x, Bounded y)
{
    y.error = std::fabs(y.value) <= y.error ? HUGE_VAL : y.error;
    return apply([](double a, double b) { return a / b; }, x, y);
}

// As a vector unit folds a row. With no values, any result is taken.
inline Bounded in_halves(Bounded (*function)(Bounded, Bounded), std::vector<Bounded> values)
{
    while (values.size() > 1) {
        const size_t kept = (values.size() + 1) / 2;
        for (size_t index = kept; index < values.size(); ++index) {
            values[index - kept] = function(values[index - kept], values[index]);
        }
        values.resize(kept);
    }
    return values.empty() ? Bounded{0, HUGE_VAL} : values[0];
}

inline Bounded leaky_relu(Bounded x, Bounded slope) { return add(max(x, exactly(0)), mul(min(x, exactly(0)), slope)); }

inline Bounded gelu(Bounded x)
{
    return activate([](double a) { return a * std::erfc(-a / std::sqrt(2.0)) / 2; }, x);
}
inline Bounded silu(Bounded x)
{
    return activate([](double a) { return a / (1 + std::exp(-a)); }, x);
}
inline Bounded sigmoid(Bounded x)
{
    return apply([](double a, double /*b*/) { return 1 / (1 + std::exp(-a)); }, x, {0, 0}, 4);
}
inline Bounded tanh(Bounded x)
{
    return apply([](double a, double /*b*/) { return std::tanh(a); }, x, {0, 0}, 4);
}

inline Bounded gelu_tanh(Bounded x)
{
    return activate([](double a) { return a * (1 + std::tanh(0.7978845608028654 * (a + 0.044715 * a * a * a))) / 2; },
                    x);
}

}  // namespace bounded
