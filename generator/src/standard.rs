//! Kernels for the layers of a language model that no shipped recipe serves: a few untuned policies for each
//! computation, among which the router's estimate picks.

use std::sync::{Arc, OnceLock};

use catlass_base::{DType, Order, Soc, text};
use catlass_models::{Product, Scales};
use catlass_runtime::kernel::gemm::Gemm;

use crate::check::{self, Draft, Plan};
use crate::emit::Templates;
use crate::interpret::GemmProgram;
use crate::load::{Loaded, spec};
use crate::recipe::{B_SCALE, B_ZERO, EpilogueStep, Groups, M, Op, Quant, Recipe};
use crate::{Error, Result};

/// They rank below recipes, and above the operator libraries' fallbacks.
const PRIORITY: i32 = 90;

/// The name of a variant, and its keys.
type Variant = (&'static str, &'static str);

const DENSE: &[Variant] = &[
    ("skinny", "preset: skinny"),
    ("square", "prologue: [prefetch], shuffle_k: true"),
    ("tail", "prologue: [prefetch], schedule: split_tail"),
];

const GROUPED: &[Variant] = &[
    ("skinny", "preset: skinny, prologue: [prefetch], schedule: greedy"),
    ("square", "prologue: [prefetch], schedule: greedy"),
];

/// The vector cores make a pass over the tile for each block of k, and the default tile suits that best.
const SCALED_SUMS: &[Variant] = &[("square", "")];

/// B is widened again for each row of tiles, which the estimate does not see.
const TALL: Variant = ("tall", "tile: {l1: [256, 128, 256]}, schedule: split_tail");

/// Makes interpreted kernels for these products of a language model. They register as the library `standard`, below
/// the priority of recipes. It fails if the chip cannot compute a quantised product.
pub fn load_standard(products: &[Product], soc: &Soc) -> Result<Loaded> {
    let (templates, base) = (Arc::new(Templates::new(None)?), draft("", soc));
    let mut kernels = Vec::new();
    for product in products {
        let recipe = with_product(&base.config.recipe, product);
        let plans = plans(&recipe);
        if plans.is_empty() && product.dtypes[1].bits() <= 8 {
            let fault = base.with_recipe(&recipe).fault_of_computation();
            let cause = fault.unwrap_or_else(|| "no tiles fit its buffers".to_owned());
            return Err(Error::Usage(format!(
                "{} cannot run a quantised layer: {cause}",
                soc.name()
            )));
        }
        kernels.extend(
            plans
                .into_iter()
                .map(|plan| (plan.config.recipe.registration.clone(), kernel(plan, &templates))),
        );
    }
    Ok(Loaded(kernels))
}

/// A kernel that is only prepared if it is called.
fn kernel(plan: Plan, templates: &Arc<Templates>) -> Gemm {
    let (templates, program) = (templates.clone(), OnceLock::new());
    Gemm::new(spec(&plan), move |call| {
        let program = program.get_or_init(|| GemmProgram::compile(&plan, &templates).map(Arc::new));
        program
            .as_ref()
            .map_err(|error| catlass_base::Error::Invalid(error.to_string()))?
            .prepare(call)
    })
}

fn draft(keys: &str, soc: &Soc) -> Draft {
    let text = format!(
        "{{dtype: f16, layout: {{b: col_major}}, register: {{library: standard, priority: {PRIORITY}}}, {keys}}}"
    );
    check::check_text("standard", &text, Some(soc)).drafts.remove(0)
}

/// `base` with the operator, the types, the scales and the epilogue of a product.
pub(crate) fn with_product(base: &Recipe, product: &Product) -> Recipe {
    let quant = product.scales.map(|scales| match scales {
        Scales::Group(rows) => Quant::Group(rows),
        Scales::Block([n, k]) => Quant::Blocks([Some([1, k]), Some([k, n])]),
        Scales::Mx => Quant::Mx,
    });
    let mut input_dtypes = base.input_dtypes.clone();
    input_dtypes.retain(|name, _| ![B_SCALE, B_ZERO].contains(&name.as_str()));
    input_dtypes.extend(product.has_zeros.then(|| (B_ZERO.to_owned(), DType::I8)));
    input_dtypes.extend(product.scale_type.map(|dtype| (B_SCALE.to_owned(), dtype)));
    let epilogue = product.steps.iter().cloned().map(EpilogueStep::named).collect();
    Recipe {
        op: operator(base, product.is_grouped),
        dtypes: product.dtypes,
        input_dtypes,
        quant,
        epilogue,
        ..base.clone()
    }
}

pub(crate) fn operator(base: &Recipe, is_grouped: bool) -> Op {
    let groups = base.op.groups().unwrap_or(Groups { along_k: false, has_counts: false });
    if is_grouped { Op::Grouped(groups) } else { Op::Gemm }
}

/// The legal standard kernels for what a recipe computes.
pub(crate) fn plans(recipe: &Recipe) -> Vec<Plan> {
    let policies = match recipe.op.groups() {
        _ if recipe.k_block().is_some() => SCALED_SUMS,
        Some(_) => GROUPED,
        None => DENSE,
    };
    let variant = |&(variant, keys): &Variant| {
        let Recipe { preset, sizes, policy, registration, .. } =
            draft(keys, &recipe.soc).config.recipe;
        let (name, orders) = (
            format!("{}_{variant}", name(recipe)),
            [Order::RowMajor, Order::ColMajor, Order::RowMajor],
        );
        Recipe { name, orders, preset, sizes, policy, registration, ..recipe.clone() }
    };
    let approve =
        |recipe: Recipe| Plan::approve([Draft::new(format!("{}.yaml", recipe.name), &recipe)]);
    let mut plans = Vec::from_iter(policies.iter().map(variant).filter_map(approve));

    let rows = plans.iter().map(|plan| plan.config.l1[M]).max().unwrap_or(0);
    if policies == DENSE
        && plans.iter().any(|plan| plan.config.dataflow().factors[1] != recipe.dtypes[1])
    {
        let mut tall = variant(&TALL);
        tall.registration.priority += 1;
        tall.registration.prefer = vec![[Some(rows + 1..=usize::MAX), None, None]];
        plans.extend(approve(tall).filter(|plan| plan.config.l1[M] > rows));
    }
    plans
}

/// A name that differs between the products of one model.
fn name(recipe @ Recipe { dtypes: [a, b, _], .. }: &Recipe) -> String {
    let quant = recipe.quant.map(|quant| match quant {
        Quant::Group(rows) => format!("g{rows}"),
        Quant::Blocks([_, block]) => {
            format!("b{}", text::list(block.unwrap_or_default()).replace(", ", "x"))
        }
        Quant::Mx => "mx".to_owned(),
    });
    let mut words = Vec::from_iter(recipe.op.groups().map(|_| "experts".to_owned()));
    words.extend(
        [Some(a), (a != b).then_some(b)].into_iter().flatten().map(DType::to_string).chain(quant),
    );
    words.extend(recipe.input_dtypes.contains_key(B_ZERO).then(|| "zeros".to_owned()));
    words.extend(recipe.steps().map(|step| step.name().trim_end_matches("_scale").to_owned()));
    words.join("_")
}
