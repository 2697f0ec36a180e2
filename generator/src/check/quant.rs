//! Rules on scales: which operands can have them, and what they do not go with.

use catlass_base::{DType, Order, Soc};

use super::support::with_chips_that;
use super::tiles::slice_unit;
use super::{Config, Violation};
use crate::diagnostic::Code;
use crate::recipe::{B_ZERO, Op, Quant, Recipe};

pub(super) fn check(config: &Config) -> Vec<Violation> {
    let (recipe, factors) = (&config.recipe, config.dataflow().factors);
    let Recipe { op, soc, dtypes: [a, b, _], .. } = recipe;
    let refusal = |keys: &[&str], message: String| {
        vec![Violation::new(Code::Combination, keys.iter().copied(), message)]
    };
    let cuts_k = op.groups().is_some_and(|groups| groups.along_k);
    match recipe.quant {
        None | Some(Quant::Group(_) | Quant::Blocks(_))
            if a.bits() <= 8 && [*a, *b].contains(&DType::F4e2m1) =>
        {
            refusal(&["dtype", "quant"], "the cube only multiplies f4e2m1 with `quant: mx`".into())
        }
        None => Vec::new(),
        Some(_) if *op == Op::Conv2d => refusal(
            &["quant", "op"],
            "a convolution has no groups of k: its k goes back and forth between taps and channels"
                .into(),
        ),
        Some(_) if let Some(group) = recipe.weight_group() => of_weights(recipe, group),
        Some(_) if cuts_k => refusal(
            &["quant", "groups.along"],
            "groups along k would start inside the blocks of the scales".into(),
        ),
        Some(Quant::Mx) if ![a, b].iter().all(|it| it.is_fp8() || **it == DType::F4e2m1) => {
            refusal(
                &["quant", "dtype"],
                format!("`mx` scales f8e4m3, f8e5m2 and f4e2m1, and this is {a} by {b}"),
            )
        }
        Some(Quant::Mx) if !soc.microscales(factors[0], factors[1]) => {
            let violation = Violation::new(
                Code::Combination,
                ["quant", "soc"],
                format!("the cube of {} has no microscaling", soc.name()),
            );
            vec![with_chips_that(violation, |soc: &Soc| {
                soc.microscales(DType::F8e4m3, DType::F8e4m3)
            })]
        }
        Some(Quant::Mx) => Vec::new(),
        Some(quant @ (Quant::Group(_) | Quant::Blocks(_))) => of_sums(recipe, quant),
    }
}

/// For a B that is scaled as it is widened.
fn of_weights(Recipe { dtypes: [a, b, _], orders, .. }: &Recipe, group: usize) -> Vec<Violation> {
    let refusal = |keys: [&str; 2], message| vec![Violation::new(Code::Combination, keys, message)];
    if b.bits() > 8 {
        refusal(
            ["quant", "dtype"],
            format!(
                "scales per group apply as B is widened to a float A's type, and this is {a} by {b}"
            ),
        )
    } else if orders[1] == Order::ColMajor && !group.is_multiple_of(b.per_byte()) {
        refusal(
            ["quant.group", "layout.b"],
            format!("groups of {group} would start inside the bytes of a column of {b}"),
        )
    } else if orders[1] == Order::Nz && !group.is_multiple_of(b.per_block()) {
        let depth = b.per_block();
        refusal(
            ["quant.group", "layout.b"],
            format!(
                "groups of {group} would start inside the fractals of `nz`, which are {depth} {b} deep"
            ),
        )
    } else {
        Vec::new()
    }
}

/// For scales that the vector cores apply to the sums of each block of k.
fn of_sums(recipe: &Recipe, quant: Quant) -> Vec<Violation> {
    let (k_block, unit, schedule) =
        (recipe.k_block().unwrap_or(1), slice_unit(recipe), recipe.policy.schedule);
    let rules = [
        (
            recipe.soc.is_coupled(),
            ["quant", "soc"],
            format!("block scales need vector cores beside the cube, which {} lacks", recipe.soc.name()),
        ),
        (
            quant.depths().any(|depth| !depth.is_multiple_of(k_block)),
            ["quant.b", "quant.a"],
            "along k, the blocks of one operand must be whole blocks of the other".to_owned(),
        ),
        (
            !k_block.is_multiple_of(unit),
            ["quant", "dtype"],
            format!("blocks of {k_block} along k would end inside a fractal, which is {unit} deep here"),
        ),
        (
            recipe.input_dtypes.contains_key(B_ZERO),
            ["dtype.b_zero", "quant"],
            "zero points only go with an A of 16 or 32 bits; with a narrow A, quantise B symmetrically".to_owned(),
        ),
        (
            schedule.splits_k(),
            ["schedule", "quant"],
            format!("`{}` gives a tile's k to several cores, and one core adds up its scaled blocks", schedule.name()),
        ),
    ];
    let broken = rules.into_iter().filter(|(is_broken, ..)| *is_broken);
    broken.map(|(_, keys, message)| Violation::new(Code::Combination, keys, message)).collect()
}
