//! Gives a model's layers the formats of its scheme.

use catlass_base::Soc;

use super::Quantisation;
use super::scheme::Scheme;
use crate::{Architecture, Format, Linear, Role, Scales};

/// What comes before `layers` in a checkpoint. The last two are of models that have other parts too.
const ROOTS: [&str; 3] = ["model", "model.language_model", "language_model.model"];

impl Architecture {
    /// The model with the layers that the scheme quantises, as the chip can run them.
    pub fn quantised(&self, quantisation: &Quantisation, soc: &Soc) -> Result<Self, String> {
        let applied = Scheme::of(quantisation).and_then(|scheme| self.with_formats(scheme, soc));
        applied.map_err(|problem| {
            format!("the model is quantised with {quantisation}, which is not supported: {problem}; pass `--dtype` to use the unquantised model instead")
        })
    }

    fn with_formats(&self, scheme: Scheme, soc: &Soc) -> Result<Self, String> {
        let (mut model, mut stored) = (self.clone(), Vec::new());
        let mut format_of = |names: &[String], is_head| {
            let format = scheme.format(names, is_head)?;
            stored.extend(format);
            Ok::<_, String>(format.map(|it| it.on(soc)))
        };
        for (index, block) in model.blocks.iter_mut().enumerate() {
            let mut earlier = None;
            for layer in self.linears(block).iter().filter(|it| can_be_narrow(it.role)) {
                let format = format_of(&self.names(index, layer, 0), false)?;
                let last = layer.experts.map(|it| self.names(index, layer, it.count - 1));
                if let Some(last) = last.filter(|it| scheme.covers(it))
                    && format_of(&last, false)? != format
                {
                    return Err(format!("the experts of block {index} have different formats"));
                }
                if matches!(layer.role, Role::Up(_)) && format != earlier {
                    return Err(format!("`gate` and `up` have different formats in block {index}"));
                }
                block.formats.extend(format.map(|format| (layer.role, format)));
                earlier = format;
            }
        }
        if !self.ties_embeddings {
            model.head_format =
                format_of(&["lm_head", "language_model.lm_head"].map(String::from), true)?;
        }

        let is_in_blocks = |it: Format| {
            it.activations.is_some() && matches!(it.scales, Some(Scales::Block(_) | Scales::Mx))
        };
        let widened = stored.iter().find(|it| it.on(soc) != **it).and_then(|it| it.activations);
        model.caveats.extend(widened.map(|it| {
            format!("{} cannot convert to {}, so those layers keep wide activations, and their weights are widened.", soc.name(), it.dtype)
        }));
        if stored.iter().any(|it| is_in_blocks(it.on(soc))) {
            model.caveats.push(
                "Quantising activations in blocks is timed as quantising whole tokens.".into(),
            );
        }
        if stored.is_empty() {
            model.caveats.push("The scheme applies to none of this model's layers.".into());
        }
        model.caveats.extend(scheme.caveats);
        Ok(model)
    }

    /// The names that a layer may have in checkpoints.
    fn names(&self, block: usize, layer: &Linear, expert: usize) -> Vec<String> {
        let mut paths = vec![layer.path.replace("{}", &expert.to_string())];
        if let Some((experts, _)) = layer.path.split_once("{}") {
            let stack =
                if matches!(layer.role, Role::Down(_)) { "down_proj" } else { "gate_up_proj" };
            paths.push(format!("{experts}{stack}"));
        }
        let roots = if self.is_text_part { &ROOTS[..] } else { &ROOTS[..1] };
        let under = |root| paths.iter().map(move |path| format!("{root}.layers.{block}.{path}"));
        roots.iter().flat_map(under).collect()
    }
}

/// Serving stacks keep routers and other gates wide. They widen `kv_b_proj` as they load it, since decoding
/// multiplies by its transpose.
fn can_be_narrow(role: Role) -> bool {
    !matches!(role, Role::Router | Role::SharedGate | Role::IndexWeights | Role::KvUp)
}
