//! What each quantiser's settings say: the formats, and which layers have them.

use catlass_base::DType;
use catlass_base::DType::{F4e2m1, F8e4m3, I4, I8};
use catlass_base::space::MX_BLOCK;
use serde_json::Value;

use super::names::{Dialect, Names};
use super::{DESCRIPTION, Quantisation, is_set};
use crate::{Activations, Config, Format, Scales};

#[derive(Default)]
pub(super) struct Scheme {
    /// The first rule for a layer applies. One with no names is for every layer.
    rules: Vec<(Option<Names>, Format)>,
    skipped: Names,
    /// Whether the rules also reach the output head.
    has_head: bool,
    /// ModelSlim's type for each tensor, and the size of its groups.
    listed: Option<(Config, Option<Scales>)>,
    pub caveats: Vec<String>,
}

impl Scheme {
    pub fn of(mark @ Quantisation { settings, .. }: &Quantisation) -> Result<Self, String> {
        let mut scheme = Self::default();
        match mark.scheme.as_deref().unwrap_or_default().trim().to_lowercase().as_str() {
            _ if settings.get("quant_algo").is_some() => scheme.model_opt(settings)?,
            "awq" => scheme.awq(settings)?,
            "gptq" => scheme.gptq(settings)?,
            "fp8" => scheme.fp8(settings)?,
            "mxfp4" => scheme.mxfp4()?,
            "compressed-tensors" | "compressed_tensors" => scheme.compressed_tensors(settings)?,
            name => scheme.model_slim(mark, name)?,
        }
        for key in ["modules_to_not_convert", "ignored_layers"] {
            scheme.skipped.extend(settings.list(key)?.unwrap_or_default(), Dialect::Regex)?;
        }
        let listed = scheme.listed.as_ref().map(|(types, _)| types);
        let keys = [
            "kv_cache_scheme",
            "kv_cache_quant_algo",
            "kv_cache_type",
            "kv_quant_type",
            "fa_quant_type",
        ];
        if listed
            .into_iter()
            .chain([settings, &mark.details])
            .any(|it| keys.iter().any(|key| it.get(key).is_some_and(is_set)))
        {
            scheme
                .caveats
                .push("The scheme also quantises the KV cache, which is kept wide here.".into());
        }
        Ok(scheme)
    }

    /// The format of a layer that goes by any of these names.
    pub fn format(&self, names: &[String], is_head: bool) -> Result<Option<Format>, String> {
        if let Some((types, groups)) = &self.listed {
            match listed_type(types, names) {
                Some(name) => return ascend_format(name, *groups),
                None if self.rules.is_empty() && !is_head => {
                    return Err(format!("it gives no type for `{}.weight`", names[0]));
                }
                None => {}
            }
        }
        if (is_head && !self.has_head) || self.skipped.has(names)? {
            return Ok(None);
        }
        for (targets, format) in &self.rules {
            if targets.as_ref().map_or(Ok(true), |it| it.has(names))? {
                return Ok(Some(*format));
            }
        }
        Ok(None)
    }

    /// Whether the scheme has anything to say of a layer. A description may list only the first expert.
    pub fn covers(&self, names: &[String]) -> bool {
        self.listed.as_ref().is_none_or(|(types, _)| listed_type(types, names).is_some())
    }

    /// Also reads MindIE's key, which names the same types.
    fn model_slim(&mut self, mark: &Quantisation, name: &str) -> Result<(), String> {
        let described = mark.description.as_deref().map(Config::read).transpose()?;
        let types = described.unwrap_or_else(|| mark.settings.clone());
        let groups = group(types.get("group_size").or(mark.details.get("group_size")), None)?;
        let lists_tensors =
            types.entries().any(|(key, value)| key.contains('.') && value.is_string());
        if name == "ascend" && !lists_tensors && types.word("model_quant_type").is_none() {
            return Err(format!("its {DESCRIPTION}.json is missing"));
        }
        let is_named = mark.key.as_ref().is_some_and(|key| key.ends_with("quantize"));
        let usual = types.word("model_quant_type").or((is_named || !lists_tensors).then_some(name));
        let usual = usual.map(|name| ascend_format(name, groups)).transpose()?;
        self.rules.extend(usual.flatten().map(|format| (None, format)));
        self.listed = Some((types, groups));
        Ok(())
    }

    fn awq(&mut self, settings: &Config) -> Result<(), String> {
        let bits = settings.optional("bits")?.or(settings.optional("w_bit")?).unwrap_or(4);
        let scales = group(settings.get("group_size").or(settings.get("q_group_size")), Some(128))?;
        let has_zeros = settings.flag("zero_point", true)?;
        self.rules.push((None, Format { has_zeros, ..weights_only(integer(bits)?, scales) }));
        Ok(())
    }

    fn gptq(&mut self, settings: &Config) -> Result<(), String> {
        let (bits, scales) =
            (settings.size_or("bits", 4)?, group(settings.get("group_size"), Some(128))?);
        let format = Format {
            has_zeros: !settings.flag("sym", true)?,
            ..weights_only(integer(bits)?, scales)
        };
        let targets =
            settings.list("modules_in_block_to_quantize")?.map(|it| names(it, Dialect::Regex));
        self.rules.push((targets.transpose()?, format));
        self.has_head = settings.flag("lm_head", false)?;
        for (pattern, _) in settings.section("dynamic")?.unwrap_or_default().entries() {
            if !pattern.starts_with("-:") {
                return Err(format!("`dynamic` has other settings for {pattern:?}"));
            }
            self.skipped.add(pattern, Dialect::Prefixed("-:"))?;
        }
        if settings.flag("desc_act", false)? && scales.is_some() {
            self.caveats
                .push("Reordering each layer's input, as `desc_act` asks, takes no time.".into());
        }
        Ok(())
    }

    fn fp8(&mut self, settings: &Config) -> Result<(), String> {
        if let Some(other) = settings.word("fmt").filter(|it| !it.contains("e4m3")) {
            return Err(format!("its `fmt` is {other:?}, and not e4m3"));
        }
        let scales = settings.get("weight_block_size").map(block).transpose()?;
        let is_static = settings.word("activation_scheme") == Some("static") && scales.is_none();
        self.rules.push((None, with_activations(weights_only(F8e4m3, scales), F8e4m3, is_static)));
        Ok(())
    }

    /// `transformers` applies it to experts alone.
    fn mxfp4(&mut self) -> Result<(), String> {
        let experts = names(&["experts".into()], Dialect::Regex)?;
        self.rules.push((Some(experts), weights_only(F4e2m1, Some(Scales::Mx))));
        Ok(())
    }

    fn model_opt(&mut self, settings: &Config) -> Result<(), String> {
        let is_static = match settings.word("quant_algo").unwrap_or_default() {
            "FP8" => true,
            "FP8_PER_CHANNEL_PER_TOKEN" => false,
            other => return Err(format!("no kernel here has the format {other}")),
        };
        self.rules.push((None, with_activations(weights_only(F8e4m3, None), F8e4m3, is_static)));
        ["exclude_modules", "ignore"].iter().try_for_each(|key| {
            self.skipped.extend(settings.list(key)?.unwrap_or_default(), Dialect::Glob)
        })
    }

    fn compressed_tensors(&mut self, settings: &Config) -> Result<(), String> {
        const DIALECT: Dialect = Dialect::Prefixed("re:");
        let sparsity = settings.section("sparsity_config")?.unwrap_or_default();
        if sparsity.word("format").is_some_and(|format| format != "dense") {
            return Err("sparse weights (`sparsity_config`) are not modelled".into());
        } else if settings.get("transform_config").is_some_and(is_set) {
            return Err("transforms (`transform_config`) are not modelled".into());
        }
        let groups = settings.section("config_groups")?.ok_or("it has no `config_groups`")?;
        for (name, _) in groups.entries() {
            let group = groups.section(name)?.unwrap_or_default();
            let targets = group.list("targets")?.unwrap_or_default();
            let is_for_all = targets.iter().any(|it| it == "Linear");
            let targets = (!is_for_all).then(|| names(targets, DIALECT)).transpose()?;
            let format =
                compressed_format(&group).map_err(|problem| format!("`{name}`: {problem}"))?;
            self.rules.push((targets, format));
        }
        // A layer's name takes precedence over its class.
        self.rules.sort_by_key(|(targets, _)| targets.is_none());
        self.has_head = true;
        self.skipped.extend(settings.list("ignore")?.unwrap_or_default(), DIALECT)
    }
}

fn listed_type<'a>(types: &'a Config, names: &[String]) -> Option<&'a str> {
    names.iter().find_map(|name| types.word(&format!("{name}.weight")).or(types.word(name)))
}

fn compressed_format(settings: &Config) -> Result<Format, String> {
    let dtype = |it: &Config| match (it.word("type").unwrap_or("int"), it.size_or("num_bits", 8)?) {
        ("int", bits) => integer(bits),
        ("float", 8) => Ok(F8e4m3),
        ("float", 4) => Ok(F4e2m1),
        (other, bits) => Err(format!("no kernel here has a {other:?} of {bits} bits")),
    };
    let weights = settings.section("weights")?.ok_or("it has no `weights`")?;
    let (own, groups) = (dtype(&weights)?, group(weights.get("group_size"), None)?);
    let scales = match weights.word("strategy") {
        Some("tensor" | "channel") => None,
        None | Some("group") if !own.is_integer() && groups == Some(Scales::Group(MX_BLOCK)) => {
            Some(Scales::Mx)
        }
        None | Some("group") => groups,
        Some("block") => Some(block(weights.get("block_structure").unwrap_or(&Value::Null))?),
        Some(other) => return Err(format!("no kernel here has the strategy {other:?}")),
    };
    let format =
        Format { has_zeros: !weights.flag("symmetric", true)?, ..weights_only(own, scales) };
    let Some(input) = settings.section("input_activations")? else { return Ok(format) };
    let narrow = dtype(&input)?;
    let is_paired = narrow == own || (narrow, own) == (I8, I4) || scales == Some(Scales::Mx);
    if format.has_zeros || narrow == I4 || !is_paired {
        let zeros = if format.has_zeros { " with zero points" } else { "" };
        return Err(format!(
            "no kernel here quantises activations to {narrow} for {own} weights{zeros}"
        ));
    }
    Ok(with_activations(format, narrow, !input.flag("dynamic", false)?))
}

/// The format that ModelSlim and MindIE call so, or `None` for a wide one.
fn ascend_format(name: &str, groups: Option<Scales>) -> Result<Option<Format>, String> {
    let mx = |weights, activations| {
        with_activations(weights_only(weights, Some(Scales::Mx)), activations, false)
    };
    Ok(Some(match name.trim().to_uppercase().as_str() {
        "FLOAT" => return Ok(None),
        // The zeros of W8A8S are stored and multiplied as any other weight.
        "W8A8" | "W8A8S" => with_activations(weights_only(I8, None), I8, true),
        "W8A8_DYNAMIC" | "W8A8_MIX" => with_activations(weights_only(I8, None), I8, false),
        "W8A8FP8_DYNAMIC" => with_activations(weights_only(F8e4m3, None), F8e4m3, false),
        "W4A8_DYNAMIC" => with_activations(weights_only(I4, groups), I8, false),
        "W8A16" => weights_only(I8, groups),
        "W4A16" => weights_only(I4, groups),
        "W4A16_MXFP4" => weights_only(F4e2m1, Some(Scales::Mx)),
        "W8A8_MXFP8" => mx(F8e4m3, F8e4m3),
        "W4A8_MXFP" => mx(F4e2m1, F8e4m3),
        "W4A4_MXFP4" => mx(F4e2m1, F4e2m1),
        "" => return Err("its settings name no format".into()),
        _ => return Err(format!("no kernel here has the format {name}")),
    }))
}

fn weights_only(weights: DType, scales: Option<Scales>) -> Format {
    Format { weights, scales, has_zeros: false, activations: None }
}

fn with_activations(format: Format, dtype: DType, is_static: bool) -> Format {
    Format { activations: Some(Activations { dtype, is_static }), ..format }
}

fn integer(bits: usize) -> Result<DType, String> {
    let found = [I4, I8].into_iter().find(|dtype| dtype.bits() == bits);
    found.ok_or_else(|| format!("no kernel here has integers of {bits} bits"))
}

fn names(entries: &[Value], dialect: Dialect) -> Result<Names, String> {
    let mut names = Names::default();
    names.extend(entries, dialect).map(|()| names)
}

fn size(value: &Value) -> Result<usize, String> {
    Config::of_json(&serde_json::json!({"size": value}))
        .size("size")
        .map_err(|_| format!("{value} is no size of a group or a block"))
}

/// Quantisers write 0 or -1 for one group in each output.
fn group(given: Option<&Value>, default: Option<usize>) -> Result<Option<Scales>, String> {
    Ok(match given.filter(|it| !it.is_null()) {
        None => default.map(Scales::Group),
        Some(whole) if *whole == 0 || *whole == -1 => None,
        Some(given) => Some(Scales::Group(size(given)?)),
    })
}

fn block(given: &Value) -> Result<Scales, String> {
    match given.as_array().map(Vec::as_slice) {
        Some([outputs, inputs]) => Ok(Scales::Block([size(outputs)?, size(inputs)?])),
        _ => Err(format!("a block has two sizes, not {given}")),
    }
}
