//! Rules on what the chip can do at all, and on keys that contradict each other.

use catlass_base::epilogue::{around_pairing, is_quantised};
use catlass_base::{DType, Extent, Order, Soc, text};

use super::dataflow::{cannot_load, factors};
use super::{Config, Input, Route, Violation, quant, scale_inputs};
use crate::diagnostic::Code;
use crate::recipe::{A_SCALE, B_SCALE, OPERANDS, Op, Recipe, Stage};

pub(super) fn check(config @ Config { recipe, stages, unit_flag, .. }: &Config) -> Vec<Violation> {
    let mut found: Vec<Violation> =
        operand_types(recipe).into_iter().chain(other_types(config)).collect();
    if found.is_empty() {
        found.extend(combinations(config));
    }
    if *unit_flag && !recipe.soc.has_unit_flag() {
        let violation = Violation::new(
            Code::UnitFlag,
            ["unit_flag"],
            format!("{} has no unit flag", recipe.soc.name()),
        );
        found.push(with_chips_that(violation, Soc::has_unit_flag));
    } else if *unit_flag && stages[Stage::L0c] > 1 {
        let message = format!("the unit flag needs one stage of L0C, not {}", stages[Stage::L0c]);
        found.push(Violation::new(Code::UnitFlag, ["unit_flag", "buffering.l0c"], message));
    }
    found
}

fn chips_that(can: impl Fn(&Soc) -> bool) -> Vec<&'static str> {
    Soc::names().filter(|name| Soc::named(name).is_ok_and(|soc| can(&soc))).collect()
}

pub(super) fn with_chips_that(violation: Violation, can: impl Fn(&Soc) -> bool) -> Violation {
    Violation {
        notes: vec![format!("chips that have it: {}", text::list(chips_that(can)))],
        ..violation
    }
}

fn operand_types(Recipe { soc, dtypes: [a, b, _], .. }: &Recipe) -> Option<Violation> {
    let can = |soc: &Soc| factors(soc, *a, *b).is_some();
    let violation = |message| Violation::new(Code::Types, ["dtype.b", "dtype.a"], message);
    match (can(soc), chips_that(can).is_empty()) {
        (true, _) => None,
        (false, false) => Some(with_chips_that(
            violation(format!("{} cannot multiply {a} by {b}", soc.name())),
            can,
        )),
        (false, true) if [*a, *b].contains(&DType::E8m0) => Some(violation(
            "no cube multiplies e8m0; it is only the type of the scales of `mx`".into(),
        )),
        (false, true) if a == b => {
            Some(violation(format!("no cube multiplies {a}; it is only an accumulator type")))
        }
        (false, true) => Some(Violation {
            notes: vec![
                "only a B of 8 or 4 bits is widened to A's type, and only to one that holds it"
                    .into(),
            ],
            ..violation(format!("the cube multiplies operands of one type, not {a} by {b}"))
        }),
    }
}

/// Checks that the chip can write C's type, and read the types of the epilogue's inputs.
fn other_types(config: &Config) -> Vec<Violation> {
    let (recipe, soc) = (&config.recipe, &config.recipe.soc);
    // A default that follows a type which is already refused would only repeat the error.
    let has_operands = factors(soc, recipe.dtypes[0], recipe.dtypes[1]).is_some();
    let inputs = recipe.input_dtypes.iter().map(|(name, &dtype)| (name.as_str(), dtype));
    let output =
        (has_operands || recipe.dtypes[2] != recipe.dtypes[0]).then_some(("c", recipe.dtypes[2]));
    let is_read = |name: &str| {
        Input::of(recipe, &recipe.epilogue).iter().any(|input| input.name == name)
            || scale_inputs(recipe).iter().any(|input| input.name == name)
    };
    let refusal = |(name, dtype): (&str, DType)| {
        let violation = |message| Violation::new(Code::Types, [format!("dtype.{name}")], message);
        let can = |soc: &Soc| {
            if name == "c" { soc.vector_writes(dtype) } else { soc.vector_reads(dtype) }
        };
        if recipe.is_microscaled() && [A_SCALE, B_SCALE].contains(&name) {
            (dtype != DType::E8m0)
                .then(|| violation(format!("the scales of `mx` are e8m0, not {dtype}")))
        } else if dtype == DType::E8m0 {
            Some(violation(format!("`{name}` cannot be e8m0, which only the scales of `mx` are")))
        } else if dtype.bits() == 4 {
            Some(violation(format!(
                "`{name}` cannot be {dtype}: its pieces start and end at any element, and a copy moves whole bytes"
            )))
        } else if name == "c" && recipe.quantises_rows() && !is_quantised(dtype) {
            Some(violation(format!("`quantize_rows` gives i8 or fp8, not {dtype}")))
        } else if !can(soc) {
            let direction = if name == "c" { "to" } else { "from" };
            Some(with_chips_that(
                violation(format!("{} cannot convert {direction} {dtype}", soc.name())),
                can,
            ))
        } else {
            None
        }
    };
    output.into_iter().chain(inputs.filter(|(name, _)| is_read(name))).filter_map(refusal).collect()
}

fn combinations(config: &Config) -> Vec<Violation> {
    let Recipe { op, dtypes: dtypes @ [_, b, _], orders, .. } = &config.recipe;
    let mut found = quant::check(config);
    let mut refuse = |keys: &[&str], message: String| {
        found.push(Violation::new(Code::Combination, keys.iter().copied(), message))
    };
    if orders[1] == Order::Nz && op.groups().is_some_and(|groups| groups.along_k) {
        refuse(
            &["layout.b", "groups.along"],
            "groups along k would start inside the fractals of `nz`".into(),
        );
    }
    for (keys, message) in conflicts_across_rows(&config.recipe) {
        refuse(&keys, message);
    }
    let dataflow = config.dataflow();
    if *op == Op::Conv2d && [orders[0], orders[2]].contains(&Order::Nz) {
        refuse(&["layout"], "only the filters, `b`, can be `fractal_z`".into());
    } else if *op == Op::Conv2d && orders[1] == Order::Nz && dataflow.factors[1] != *b {
        let message = format!(
            "`fractal_z` is loaded as it is, and this chip would widen {b} to {}",
            dataflow.factors[1]
        );
        refuse(&["layout.b", "dtype"], message);
    }
    for side in [0, 1] {
        let (name, factor) = (OPERANDS[side], dataflow.factors[side]);
        if dataflow.routes[side] == Route::Widened && cannot_load(&config.recipe, side, factor) {
            refuse(
                &[&format!("layout.{name}"), "layout"],
                format!(
                    "`{name}` is widened to {factor}, which no load of this chip transposes; store it with k contiguous"
                ),
            );
        }
        if (*op, dtypes[side], orders[side]) == (Op::Conv2d, DType::I4, Order::ColMajor) {
            let advice = "use `nhwc` or `nc1hwc0`";
            refuse(
                &[&format!("layout.{name}"), "layout"],
                format!(
                    "in NCHW, the channels of `{name}` would start inside the bytes of i4; {advice}"
                ),
            );
        }
    }
    found
}

/// What a step that works across a row does not go with, and the keys to blame.
fn conflicts_across_rows(recipe: &Recipe) -> Vec<([&'static str; 2], String)> {
    let Some(step) = recipe.steps().find(|step| !step.is_element_wise()) else { return Vec::new() };
    let mut found = Vec::new();
    if step.is_reference() && recipe.policy.templates.is_empty() {
        let message =
            "`reference` says what a template of your own computes, and `templates` names none";
        found.push((["reference", "templates"], message.to_owned()));
    }
    let step = step.name();
    if recipe.op == Op::Conv2d {
        found
            .push((["epilogue", "op"], format!("`{step}` only follows a product of two matrices")));
    } else if recipe.orders[2] != Order::RowMajor {
        let message = format!("`{step}` works along the rows of C, so C must be row-major");
        found.push((["layout.c", "layout"], message));
    }
    let before = around_pairing(&recipe.epilogue).map_or(&[][..], |[before, _]| before);
    for Input { name, extent, .. } in Input::of(recipe, before) {
        if extent != Extent::PerRow && recipe.is_halved(name) {
            let message =
                format!("`{name}` is read before and after `swiglu`, which halves the columns");
            found.push((["epilogue", "inputs"], message));
        }
    }
    found
}
