//! The jobs of a language model, from its Hugging Face `config.json`.

use std::path::Path;

use catlass_models::{Architecture, Config, Linear, Shard, Source};
use catlass_runtime::{DType, Order, Step};

use super::TuneWorkload;
use super::jobs::Jobs;
use super::layers::{self, Layer};
use crate::recipe::{EpilogueStep, Op, Recipe};
use crate::standard::{operator, with_product};
use crate::tools::error::{Error, Result, bail, invalid};
use crate::tools::problems::operands::{is_narrow, is_scale};
use crate::tools::problems::{Operands, Problem};
use crate::tools::shape::{Details, Sizes};

pub(super) struct Model {
    config: Config,
    architecture: Architecture,
}

impl Model {
    pub fn open(name: &Path) -> Result<Self> {
        let (source, path) = Source::find(name).map_err(Error::invalid)?;
        let config = Config::read(&path).map_err(Error::invalid)?;
        let refusal =
            |problem| invalid!("{}: {problem}; --shapes takes any model's shapes", name.display());
        let architecture = Architecture::of(&config).map_err(refusal)?;
        source.fetch_side_files().map_err(Error::invalid)?;
        Ok(Self { config, architecture })
    }

    pub fn add_to(mut self, jobs: &mut Jobs, workload: &TuneWorkload) -> Result<()> {
        jobs.model =
            Some(format!("{}_h{}", self.architecture.family.name, self.architecture.hidden));
        let mut base = jobs.recipe().clone();
        if base.op != Op::Gemm && base.op.groups().is_none_or(|groups| groups.along_k) {
            bail!("a model's layers are plain products, or grouped along m; the recipe's are not");
        }
        if let Some(step) = base
            .steps()
            .find(|it| matches!(it, Step::Swiglu | Step::SwigluInterleaved | Step::QuantizeRows))
        {
            bail!(
                "not every layer of a model can end with the recipe's `{step}`; --epilogues adds it to those that do"
            );
        }
        let mut wide = None;
        if workload.dtype.is_none() {
            let dtype = self.config.dtype().map_err(Error::invalid)?;
            // A recipe of narrow types alone, such as i8 to i32, has no place for the model's.
            base = Operands::of_type(dtype).apply_to(&base, [true; 3]).unwrap_or(base);
            wide = Some(dtype);
        }
        if !jobs.fixed_orders[1] {
            base.orders[1] = Order::ColMajor;
        }
        let quantisation = self.config.quantisation().map_err(Error::invalid)?;
        match (&quantisation, wide) {
            (None, _) => {}
            (Some(scheme), None) => {
                jobs.remarks.note(format!(
                    "the model is quantised with {scheme}; as --dtype asks, its layers are those of the unquantised model, with the recipe's narrow weights or scales if that has any"
                ));
                jobs.remarks.ignored_quantisation = Some(scheme.to_string());
            }
            (Some(scheme), Some(_)) => {
                let known = self.architecture.caveats.len();
                self.architecture =
                    self.architecture.quantised(scheme, &base.soc).map_err(Error::invalid)?;
                self.architecture.caveats[known..].iter().for_each(|it| jobs.remarks.note(it));
                jobs.remarks.quantisation = Some(scheme.to_string());
                if is_narrow(base.dtypes[1]) {
                    jobs.remarks.note("the layers that the model quantises have the recipe's types and scales, in place of the scheme's");
                }
            }
        }

        let (mut layers, shard) =
            (layers::of(&self.architecture, workload.layout)?, workload.layout.shard());
        if let Err(misfit) = shard.check_heads(&self.architecture) {
            jobs.remarks.note(misfit);
        }
        if is_narrow(base.dtypes[1]) {
            layers
                .iter_mut()
                .for_each(|it| it.narrow = it.narrow.filter(|&to| to == base.dtypes[0]));
        }
        let recipes = layers.iter().map(|layer| {
            let recipe = match wide.filter(|_| quantisation.is_some()) {
                Some(dtype) => in_scheme(&layer.linear, &base, dtype, shard)?,
                None => with_bias(&layer.linear, &base, shard)?,
            };
            Ok((recipe.dtypes[2], with_last_step(layer, recipe)?))
        });
        let recipes = recipes.collect::<Result<Vec<_>>>()?;
        for &tokens in &workload.tokens {
            for (layer, (wide, recipe)) in layers.iter().zip(&recipes) {
                let job = jobs.job(recipe.clone(), problem(layer, tokens, shard))?;
                let job = jobs.add(job, Some(&layer.name), layer.count)?;
                *job.passes.entry(tokens).or_default() += layer.count;
                job.separate.clone_from(&layer.separate);
                job.wide_result = layer.narrow.map(|_| *wide);
            }
        }
        Ok(())
    }
}

fn problem(Layer { linear, n, k, .. }: &Layer, tokens: usize, shard: Shard) -> Problem {
    let sizes = linear.experts.map(|experts| experts.sizes(tokens, shard));
    let m = sizes.as_ref().map_or(tokens, |sizes| sizes.iter().sum());
    // A single number is a count of groups.
    let groups = sizes.map(|sizes| Sizes(if sizes.len() == 1 { vec![1] } else { sizes }));
    Problem { shape: Sizes(vec![m, *n, *k]), details: Details { groups, ..Details::default() } }
}

/// `base` with the layer's operator and bias.
fn with_bias(layer: &Linear, base: &Recipe, shard: Shard) -> Result<Recipe> {
    let has_bias = (layer.has_bias && !layer.is_reduced(shard)).then_some(true);
    let recipe = Operands { has_bias, ..Operands::default() }.apply_to(base, [true; 3])?;
    Ok(Recipe { op: operator(base, layer.experts.is_some()), ..recipe })
}

/// The recipe for a layer of a quantised model. A layer that the scheme leaves wide stays so. Any other has the
/// quantisation of `base` if that has one, and else the scheme's.
fn in_scheme(layer: &Linear, base: &Recipe, dtype: DType, shard: Shard) -> Result<Recipe> {
    let is_own = is_narrow(base.dtypes[1]);
    if is_own == layer.format.is_some() {
        return with_bias(layer, base, shard);
    }
    let mut recipe = with_product(base, &layer.product(dtype, shard));
    let has_bias = recipe.steps().any(|step| *step == Step::Bias);
    let is_replaced = |step: &Step| is_scale(step) || (has_bias && *step == Step::Bias);
    let own = base.epilogue.iter().filter(|it| !is_replaced(&it.step));
    recipe.epilogue = recipe.epilogue.iter().chain(own).cloned().collect();
    recipe
        .input_dtypes
        .retain(|name, _| !["bias", "col_scale", "row_scale"].contains(&name.as_str()));
    Ok(recipe)
}

fn with_last_step(layer: &Layer, mut recipe: Recipe) -> Result<Recipe> {
    if let Some(last) = &layer.last_step {
        if let Some(own) = recipe.steps().find(|step| !is_scale(step) && **step != Step::Bias) {
            bail!("--epilogues ends {} with `{last}`, but the recipe has `{own}`", layer.name);
        }
        let added = [last.clone()].into_iter().chain(layer.narrow.map(|_| Step::QuantizeRows));
        recipe.epilogue =
            recipe.epilogue.iter().cloned().chain(added.map(EpilogueStep::named)).collect();
        recipe.dtypes[2] = layer.narrow.unwrap_or(recipe.dtypes[2]);
    }
    Ok(recipe)
}
