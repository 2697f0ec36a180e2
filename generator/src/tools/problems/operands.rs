//! What a table, a model or an option says of a product's operands, and what that makes of a recipe.

use catlass_runtime::{DType, Order, Step};

use super::Storage;
use crate::check::Input;
use crate::recipe::{EpilogueStep, Op, Recipe};
use crate::tools::error::{Result, bail, ensure};

pub(crate) const NAMES: [&str; 3] = ["A", "B", "C"];

/// Whatever is `None` is left to the recipe.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Operands {
    /// One type for the whole product. Of a quantised product, it is the type that is not narrow.
    pub dtype: Option<DType>,
    /// The types of A, B and C.
    pub dtypes: [Option<DType>; 3],
    pub storages: [Storage; 3],
    pub has_bias: Option<bool>,
}

pub(crate) fn is_narrow(dtype: DType) -> bool {
    dtype.bits() <= 8
}

/// Whether A's type implies the other two: B has the same type, and C the product's usual type.
pub(crate) fn is_plain([a, b, c]: [DType; 3]) -> bool {
    [b, c] == [a, a.product()]
}

pub(crate) fn describe_types(dtypes @ [a, b, c]: [DType; 3]) -> String {
    if is_plain(dtypes) { a.to_string() } else { format!("{a} × {b} to {c}") }
}

impl Operands {
    pub fn of_type(dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..Self::default() }
    }

    /// The recipe for these operands. It keeps its narrow types, a type of C's own, its epilogue, and
    /// the layouts that are `fixed`; operands that contradict those are an error.
    pub fn apply_to(&self, recipe: &Recipe, fixed: [bool; 3]) -> Result<Recipe> {
        let mut changed = with_types(recipe, self.types_for(recipe.dtypes)?);
        for (side, is_fixed) in fixed.into_iter().enumerate() {
            changed.orders[side] = self.order_for(recipe, side, is_fixed)?;
        }
        let has_bias = Input::of(recipe, &recipe.epilogue).iter().any(|input| input.name == "bias");
        match self.has_bias {
            Some(false) if has_bias => bail!("there is no bias, but the recipe adds one"),
            Some(true) if !has_bias => {
                // A layer's bias is added to the dequantised product, before any activation.
                let mut steps = recipe.epilogue.to_vec();
                steps.insert(
                    recipe.steps().take_while(|step| is_scale(step)).count(),
                    EpilogueStep::named(Step::Bias),
                );
                changed.epilogue = steps.into();
            }
            _ => {}
        }
        Ok(changed)
    }

    /// Fails unless the operands describe the recipe exactly as it is.
    pub fn check(&self, recipe: &Recipe) -> Result<()> {
        let Recipe { dtypes, epilogue, .. } = self.apply_to(recipe, [true; 3])?;
        ensure!(
            dtypes == recipe.dtypes,
            "{}",
            contradiction(describe_types(dtypes), recipe.dtypes)
        );
        ensure!(epilogue == recipe.epilogue, "there is a bias, but the recipe adds none");
        Ok(())
    }

    fn types_for(&self, given @ [a, b, c]: [DType; 3]) -> Result<[DType; 3]> {
        let [own_a, own_b, own_c] = self.dtypes;
        let has_own_c = c != a.product();
        let dequantises = own_a.map_or(is_narrow(a) && has_own_c && !c.is_integer(), is_narrow);
        let (of_a, of_c) = match self.dtype {
            Some(dtype) if dequantises && !is_narrow(dtype) => (None, Some(dtype)),
            dtype => (dtype, None),
        };
        // hf32 is stored as f32, and only the cube tells them apart.
        let factor = |dtype| if (dtype, a) == (DType::F32, DType::Hf32) { a } else { dtype };
        let stored = |dtype| if dtype == DType::Hf32 { DType::F32 } else { dtype };
        let new_a = own_a.or(of_a).or(own_b.filter(|&b| !is_narrow(b))).map_or(a, factor);
        let new_b = own_b.map_or(if a == b { new_a } else { b }, factor);
        let new_c = own_c.or(of_c).map_or(if has_own_c { c } else { new_a.product() }, stored);

        let is_still_narrow = is_narrow(new_b) && is_narrow(new_a) == is_narrow(a);
        let keeps_b = !is_narrow(b) || (is_still_narrow && (is_plain(given) || new_b == b));
        // Beside narrow factors, C has the model's type.
        let is_model_type = is_narrow(a) && c.bits() == 16 && new_c.bits() == 16;
        let keeps_c = !has_own_c || new_c == c || is_model_type;
        let found = [new_a, new_b, new_c];
        let stated = match self.dtype.filter(|_| self.dtypes == [None; 3]) {
            Some(dtype) => dtype.to_string(),
            None => describe_types(found),
        };
        ensure!(keeps_b && keeps_c, "{}", contradiction(stated, given));
        Ok(found)
    }

    fn order_for(&self, recipe: &Recipe, side: usize, is_fixed: bool) -> Result<Order> {
        let (storage, given, name) = (self.storages[side], recipe.orders[side], NAMES[side]);
        let (order, operator) = (storage.order(given), recipe.op.operator());
        ensure!(
            storage == Storage::default()
                || (storage.is_image == (recipe.op == Op::Conv2d)
                    && recipe.op.attention().is_none()),
            "the layout of {name} is none that {} has",
            recipe.op.name()
        );
        ensure!(
            side == 1 || storage.is_image || storage.is_blocked != Some(true),
            "{name} is stored in fractals, and only B can be"
        );
        ensure!(
            order == given || !is_fixed,
            "{name} is {}, but the recipe's is {}",
            operator.order_name(order),
            operator.order_name(given)
        );
        Ok(order)
    }
}

fn contradiction(stated: String, given: [DType; 3]) -> String {
    format!("the type is {stated}, but the recipe's is {}", describe_types(given))
}

pub(crate) fn is_scale(step: &Step) -> bool {
    matches!(step, Step::ColScale | Step::RowScale)
}

/// The recipe with other types of A, B and C. Inputs that had its 16-bit type, or that of its
/// integer accumulator, follow.
pub(crate) fn with_types(recipe: &Recipe, dtypes: [DType; 3]) -> Recipe {
    let mut changed = Recipe { dtypes, ..recipe.clone() };
    let side = if is_narrow(recipe.dtypes[0]) { 2 } else { 0 };
    let (old, new) = (recipe.dtypes[side], dtypes[side]);
    for dtype in changed.input_dtypes.values_mut() {
        if *dtype == old && old.bits() == 16 && !is_narrow(new) {
            *dtype = new.product();
        } else if *dtype == DType::I32 && recipe.dtypes[0].is_integer() {
            *dtype = dtypes[0].accumulator();
        }
    }
    changed
}
