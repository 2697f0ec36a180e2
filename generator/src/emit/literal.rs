//! A recipe's numbers and text as Rust literals. Users' text reaches code through nothing else.

use std::f32::consts;

use proc_macro2::{Literal, TokenStream};
use quote::quote;

pub(super) fn string(text: &str) -> String {
    Literal::string(text).to_string()
}

pub(super) fn integer(value: usize) -> Literal {
    Literal::usize_unsuffixed(value)
}

pub(super) fn float(value: f32) -> TokenStream {
    match value {
        f32::INFINITY => quote!(f32::INFINITY),
        f32::NEG_INFINITY => quote!(f32::NEG_INFINITY),
        _ => format!("{value:?}").parse().unwrap_or_default(),
    }
}

/// The attribute that a function needs if clippy would take one of its numbers for a mistyped π.
pub(super) fn lints(mut numbers: impl Iterator<Item = f32>) -> &'static str {
    use consts::*;
    let famous = [
        E,
        FRAC_1_PI,
        FRAC_1_SQRT_2,
        FRAC_2_PI,
        FRAC_2_SQRT_PI,
        FRAC_PI_2,
        FRAC_PI_3,
        FRAC_PI_4,
        FRAC_PI_6,
        FRAC_PI_8,
        LN_2,
        LN_10,
        LOG2_10,
        LOG2_E,
        LOG10_2,
        LOG10_E,
        PI,
        SQRT_2,
        TAU,
        EULER_GAMMA,
        GOLDEN_RATIO,
    ];
    let is_famous =
        |number: f32| famous.iter().any(|constant| (number.abs() / constant - 1.0).abs() < 3e-3);
    if numbers.any(is_famous) {
        r#"#[allow(clippy::approx_constant, reason = "the recipe gives this very number")]"#
    } else {
        ""
    }
}
