//! Compiles the vector cores' steps into instructions on one piece.
//!
//! Steps work in place on `x`, the piece of sums. The last one writes `out` itself if that is
//! `f32`; otherwise one cast does.

use catlass_runtime::{DType, Extent, Step};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde::Serialize;

use super::literal::{self, float};
use crate::check::{Config, Input, scratch_pieces};

const SCRATCH: [&str; 2] = ["scratch", "more_scratch"];

/// The `vector` of a template's context.
#[derive(Serialize)]
pub(super) struct Program {
    summary: String,
    lints: &'static str,
    inputs: Vec<Load>,
    reads_scalars: bool,
    scratch: &'static [&'static str],
    /// The statements of each step.
    steps: Vec<String>,
    /// The functions of `activations.rs.tera` that they call.
    calls: Vec<&'static str>,
}

/// How a piece's part of an input comes to UB.
#[derive(Serialize)]
struct Load {
    name: &'static str,
    /// The arguments of `block` that select it.
    block: &'static str,
    slot: String,
    /// The condition under which it is needed.
    guard: Option<&'static str>,
}

pub(super) fn compile(config: &Config) -> Program {
    let steps = config.placement().vector;
    let inputs = Input::of(&config.recipe, steps);
    // A linear combination may skip its last instruction, so it cannot be the one to write `out`.
    let ends_in_out =
        config.recipe.dtypes[2] == DType::F32 && steps.last() != Some(&Step::LinearCombination);

    let mut statements: Vec<TokenStream> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let to = if ends_in_out && index + 1 == steps.len() { quote!(out) } else { quote!(x) };
        let input =
            step.input().and_then(|(name, _)| inputs.iter().find(|input| input.name == name));
        statements.push(
            input.map_or_else(|| plain_step(step, &to), |input| reading_step(step, &to, input)),
        );
    }
    if !ends_in_out {
        statements.push(quote!(core.cast(out, x);));
    }

    let widens_matrix =
        inputs.iter().any(|input| input.extent == Extent::Matrix && input.dtype != DType::F32);
    let scratch = steps.iter().map(scratch_pieces).fold(usize::from(widens_matrix), usize::max);
    Program {
        summary: catlass_runtime::text::list(steps.iter().map(|step| format!("`{}`", step.name()))),
        lints: literal::lints(steps),
        inputs: inputs.iter().map(load).collect(),
        reads_scalars: steps.iter().any(|step| !step.scalars().is_empty()),
        scratch: &SCRATCH[..scratch],
        steps: statements.iter().map(TokenStream::to_string).collect(),
        calls: steps.iter().filter(|step| scratch_pieces(step) > 0).map(Step::name).collect(),
    }
}

fn load(input: &Input) -> Load {
    let block = match input.extent {
        Extent::Matrix => "piece.row, piece.col, piece.m, piece.n",
        Extent::PerRow => "piece.row, 0, piece.m, 1",
        Extent::PerColumn => "0, piece.col, 1, piece.n",
    };
    let guard = (input.name == "c_in").then_some("args.beta != 0.0");
    Load { name: input.name, block, slot: slot(input, "", quote!(x.slot())).to_string(), guard }
}

/// An input's matrix in a slot of one of its buffers.
fn slot(input: &Input, suffix: &str, index: TokenStream) -> TokenStream {
    let slots = format_ident!("UB_{}{suffix}", input.name.to_uppercase());
    let shape = match input.extent {
        Extent::Matrix => quote!(x.rows(), x.cols()),
        Extent::PerRow => quote!(x.rows(), 1),
        Extent::PerColumn => quote!(1, x.cols()),
    };
    quote!(#slots.slot(#index, #shape))
}

fn reading_step(step: &Step, to: &TokenStream, input: &Input) -> TokenStream {
    let (name, stored) = (format_ident!("{}", input.name), slot(input, "", quote!(x.slot())));
    let (fetch, y) = match input.extent {
        _ if input.dtype == DType::F32 => (quote!(let #name = #stored;), quote!(#name)),
        Extent::Matrix => (quote!(core.cast(scratch, #stored);), quote!(scratch)),
        _ => {
            let widened = slot(input, "_F32", quote!(0));
            (quote!(let #name = #widened; core.cast(#name, #stored);), quote!(#name))
        }
    };
    match step {
        Step::LinearCombination => quote! {
            core.mul_scalar(x, x, args.alpha);
            if args.beta != 0.0 { #fetch core.axpy(x, #y, args.beta); }
        },
        Step::RowScale | Step::ColScale => quote!(#fetch core.mul(#to, x, #y);),
        _ => quote!(#fetch core.add(#to, x, #y);),
    }
}

fn plain_step(step: &Step, to: &TokenStream) -> TokenStream {
    let with = |instruction: &str, from: &TokenStream, number: f32| {
        let (instruction, number) = (format_ident!("{instruction}"), float(number));
        quote!(core.#instruction(#to, #from, #number);)
    };
    let x = &quote!(x);
    match *step {
        Step::Relu => with("max_scalar", x, 0.0),
        Step::LeakyRelu(slope) => with("leaky_relu", x, slope),
        Step::Scale(factor) => with("mul_scalar", x, factor),
        Step::Shift(offset) => with("add_scalar", x, offset),
        Step::Clamp(low, high) => {
            [with("max_scalar", x, low), with("min_scalar", to, high)].into_iter().collect()
        }
        _ => {
            let function = format_ident!("{}", step.name());
            let scratch =
                SCRATCH[..scratch_pieces(step)].iter().map(|name| format_ident!("{name}"));
            quote!(#function(core, #to, x, #(#scratch),*);)
        }
    }
}
