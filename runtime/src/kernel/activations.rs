//! Functions that the vector unit lacks, from the instructions that it has.

use super::{Core, Local};

/// The normal distribution is `1 / (1 + exp(x * p(x²)))`, for this polynomial `p`: a minimax
/// fit up to |x| = 6, past which f32 has saturated. GELU is then right to 2e-7 of |x|.
const GELU: [f32; 7] = [
    -2.7501759e-9,
    2.3480692e-7,
    -7.5218722e-6,
    1.08163316e-4,
    7.170621e-5,
    -7.267295e-2,
    -1.595768,
];

/// `-2 √(2/π) (1 + 0.044715 x²)`, which takes the place of that polynomial in the tanh form.
const GELU_TANH: [f32; 2] = [-1.5957692 * 0.044715, -1.5957692];

/// tanh is `x * p(x²) / q(x²)`, for these polynomials: a minimax fit up to |x| = 9, past which
/// f32 has saturated. Unlike a quotient of exponentials, it keeps its precision near zero.
const TANH_P: [f32; 6] = [1.8418142e-11, -1.2853953e-8, 9.295345e-6, 2.9241256e-3, 0.12922494, 1.0];
const TANH_Q: [f32; 4] = [2.2854625e-4, 2.3777332e-2, 0.46255794, 1.0];

/// Activations in `f32`, of several instructions each. `to` may be `x`. The further matrices are
/// scratch of the same shape.
impl Core<'_> {
    /// GELU as the error function defines it.
    #[track_caller]
    pub fn gelu(&mut self, to: Local, x: Local, sum: Local, square: Local) {
        self.mul(square, x, x);
        self.min_scalar(square, square, 36.0);
        self.polynomial(sum, square, &GELU);
        self.mul(sum, sum, x);
        self.divide_by_one_plus_exp(to, x, sum);
    }

    /// GELU's tanh approximation.
    #[track_caller]
    pub fn gelu_tanh(&mut self, to: Local, x: Local, exponent: Local) {
        self.mul(exponent, x, x);
        self.polynomial(exponent, exponent, &GELU_TANH);
        self.mul(exponent, exponent, x);
        self.divide_by_one_plus_exp(to, x, exponent);
    }

    /// `x / (1 + exp(-x))`.
    #[track_caller]
    pub fn silu(&mut self, to: Local, x: Local, exponent: Local) {
        self.mul_scalar(exponent, x, -1.0);
        self.divide_by_one_plus_exp(to, x, exponent);
    }

    /// `1 / (1 + exp(-x))`.
    #[track_caller]
    pub fn sigmoid(&mut self, to: Local, x: Local, exponent: Local) {
        self.mul_scalar(exponent, x, -1.0);
        self.fill(to, 1.0);
        self.divide_by_one_plus_exp(to, to, exponent);
    }

    /// The hyperbolic tangent.
    #[track_caller]
    pub fn tanh(&mut self, to: Local, x: Local, sum: Local, square: Local) {
        self.max_scalar(to, x, -9.0);
        self.min_scalar(to, to, 9.0);
        self.mul(square, to, to);
        self.polynomial(sum, square, &TANH_P);
        self.mul(to, to, sum);
        self.polynomial(sum, square, &TANH_Q);
        self.div(to, to, sum);

        // Rounding can carry the quotient just past one.
        self.max_scalar(to, to, -1.0);
        self.min_scalar(to, to, 1.0);
    }

    /// By Horner's rule, with the highest power's coefficient first.
    #[track_caller]
    fn polynomial(&mut self, to: Local, x: Local, coefficients: &[f32]) {
        self.mul_scalar(to, x, coefficients[0]);
        self.add_scalar(to, to, coefficients[1]);
        for &coefficient in &coefficients[2..] {
            self.mul(to, to, x);
            self.add_scalar(to, to, coefficient);
        }
    }

    /// It uses up `exponent`.
    #[track_caller]
    fn divide_by_one_plus_exp(&mut self, to: Local, x: Local, exponent: Local) {
        self.exp(exponent, exponent);
        self.add_scalar(exponent, exponent, 1.0);
        self.div(to, x, exponent);
    }
}
