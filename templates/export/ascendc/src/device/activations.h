// Functions that the vector unit lacks, in f32. `to` may be `x`, and the further matrices are scratch.
#pragma once

#include "vector.h"

namespace ck {

class Activations : public VectorUnit {
public:
    // By the error function: the normal distribution is 1 / (1 + exp(x * p(x²))), for a minimax fit p up to |x| = 6.
    template <class To, class X, class Sum, class Square>
    CK_DEVICE void gelu(To to, X x, Sum sum, Square square)
    {
        mul(square, x, x);
        min_scalar(square, square, 36.0F);
        polynomial(sum, square, -2.7501759e-9F, 2.3480692e-7F, -7.5218722e-6F, 1.08163316e-4F, 7.170621e-5F,
                   -7.267295e-2F, -1.595768F);
        mul(sum, sum, x);
        divide_by_one_plus_exp(to, x, sum);
    }

    template <class To, class X, class Exponent>
    CK_DEVICE void gelu_tanh(To to, X x, Exponent exponent)
    {
        mul(exponent, x, x);
        polynomial(exponent, exponent, -1.5957692F * 0.044715F, -1.5957692F);
        mul(exponent, exponent, x);
        divide_by_one_plus_exp(to, x, exponent);
    }

    template <class To, class X, class Exponent>
    CK_DEVICE void silu(To to, X x, Exponent exponent)
    {
        mul_scalar(exponent, x, -1.0F);
        divide_by_one_plus_exp(to, x, exponent);
    }

    template <class To, class X, class Exponent>
    CK_DEVICE void sigmoid(To to, X x, Exponent exponent)
    {
        mul_scalar(exponent, x, -1.0F);
        fill(to, 1.0F);
        divide_by_one_plus_exp(to, to, exponent);
    }

    // x * p(x²) / q(x²), a minimax fit up to |x| = 9. Unlike a quotient of exponentials, it is precise near zero.
    template <class To, class X, class Sum, class Square>
    CK_DEVICE void tanh(To to, X x, Sum sum, Square square)
    {
        max_scalar(to, x, -9.0F);
        min_scalar(to, to, 9.0F);
        mul(square, to, to);
        polynomial(sum, square, 1.8418142e-11F, -1.2853953e-8F, 9.295345e-6F, 2.9241256e-3F, 0.12922494F, 1.0F);
        mul(to, to, sum);
        polynomial(sum, square, 2.2854625e-4F, 2.3777332e-2F, 0.46255794F, 1.0F);
        div(to, to, sum);
        // Rounding can carry the quotient just past one.
        max_scalar(to, to, -1.0F);
        min_scalar(to, to, 1.0F);
    }

private:
    // By Horner's rule, with the highest power's coefficient first.
    template <class To, class X, class... Floats>
    CK_DEVICE void polynomial(To to, X x, float highest, float next, Floats... others)
    {
        mul_scalar(to, x, highest);
        add_scalar(to, to, next);
        ((mul(to, to, x), add_scalar(to, to, others)), ...);
    }

    template <class To, class X, class Exponent>
    CK_DEVICE void divide_by_one_plus_exp(To to, X x, Exponent exponent)
    {
        exp(exponent, exponent);
        add_scalar(exponent, exponent, 1.0F);
        div(to, x, exponent);
    }
};

}  // namespace ck
