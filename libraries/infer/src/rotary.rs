//! The tables of rotary position embeddings.

use std::f64::consts::TAU;
use std::ops::Range;

use catlass_models::{Config, Family};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rotary {
    /// The number of elements of a head that are rotated.
    width: usize,
    base: f64,
    scaling: Scaling,
    /// The factor by which the scaling extends the context.
    factor: f64,
    /// The context length before scaling.
    trained: f64,
    amplitude: f64,
}

/// How RoPE scaling lowers the frequency of each pair of elements.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Scaling {
    None,
    /// Divides every frequency by the factor.
    Linear,
    /// Past the trained context, the base grows with the sequence.
    Dynamic,
    /// Fully scales pairs that rotate fewer than `low` times over the trained context, and partly
    /// scales those that rotate up to `high` times.
    Llama3 {
        low: f64,
        high: f64,
    },
    /// Fully scales the pairs after `last`, and partly scales those from `first` to `last`.
    Yarn {
        first: f64,
        last: f64,
    },
}

impl Rotary {
    pub fn of(config: &Config, family: &Family, width: usize) -> Result<Self, String> {
        let keys = parameters(config)?;
        let either = |key| Ok::<_, String>(keys.number(key)?.or(config.number(key)?));
        if let Some(share) = either("partial_rotary_factor")?.filter(|&share| share != 1.0) {
            return Err(format!(
                "`partial_rotary_factor` is {share}, but only rotating whole heads is supported"
            ));
        }
        let needed = |key| keys.number(key)?.ok_or(format!("its rotary scaling lacks `{key}`"));
        let base = either("rope_theta")?.unwrap_or(family.rope_theta);
        let context = config.number("max_position_embeddings")?.unwrap_or(family.context as f64);
        let original = "original_max_position_embeddings";
        let trained = config.number(original)?.or(keys.number(original)?).unwrap_or(context);
        let plain =
            Self { width, base, scaling: Scaling::None, factor: 1.0, trained, amplitude: 1.0 };
        let scaled = |scaling| needed("factor").map(|factor| Self { scaling, factor, ..plain });
        let rotary = match keys.word("rope_type").or(keys.word("type")) {
            None if keys.number("factor")?.is_some_and(|factor| factor != 1.0) => {
                return Err("its rotary scaling lacks `rope_type`".into());
            }
            None | Some("default") => plain,
            Some("linear") => scaled(Scaling::Linear)?,
            Some("dynamic") => Self { trained: context, ..scaled(Scaling::Dynamic)? },
            Some("llama3") => scaled(Scaling::Llama3 {
                low: needed("low_freq_factor")?,
                high: needed("high_freq_factor")?,
            })?,
            Some("yarn") => {
                let factor = keys.number("factor")?.unwrap_or(context / trained);
                Self { factor, ..plain }.with_yarn(&keys)?
            }
            Some(other) => {
                return Err(format!(
                    "its `rope_type` is {other:?}; default, dynamic, linear, llama3 and yarn are supported"
                ));
            }
        };
        if [rotary.base, rotary.factor, rotary.trained].contains(&0.0) {
            return Err(
                "`rope_theta`, the context and the rotary scaling's `factor` cannot be 0".into()
            );
        }
        Ok(rotary)
    }

    fn with_yarn(self, keys: &Config) -> Result<Self, String> {
        let given = |key| Ok::<_, String>(keys.number(key)?.filter(|&number| number != 0.0));
        let gain = |weight: f64| 1.0 + 0.1 * weight * self.factor.max(1.0).ln();
        let amplitude = match (given("mscale")?, given("mscale_all_dim")?) {
            (Some(own), Some(all)) => gain(own) / gain(all),
            _ => gain(1.0),
        };
        let pair_with =
            |turns: f64| self.width as f64 * (self.trained / turns / TAU).log(self.base) / 2.0;
        let mut first = pair_with(given("beta_fast")?.unwrap_or(32.0));
        let mut last = pair_with(given("beta_slow")?.unwrap_or(1.0));
        if keys.flag("truncate", true)? {
            (first, last) = (first.floor(), last.ceil());
        }
        Ok(Self {
            scaling: Scaling::Yarn {
                first: first.max(0.0),
                last: last.min(self.width as f64 - 1.0),
            },
            amplitude: keys.number("attention_factor")?.unwrap_or(amplitude),
            ..self
        })
    }

    /// The context length that the scaling is designed for, or `None` without scaling.
    pub fn reach(&self) -> Option<usize> {
        (self.scaling != Scaling::None).then_some((self.factor.max(1.0) * self.trained) as usize)
    }

    /// The frequency of a pair, in radians per position, for a sequence of `length` tokens.
    fn frequency(&self, pair: usize, length: usize) -> f32 {
        let (Self { base, factor, trained, .. }, width) = (*self, self.width as f64);
        let exponent = -2.0 * pair as f64 / width;
        let plain = base.powf(exponent);
        let ramp = |x: f64, from: f64, to: f64| {
            ((x - from) / if from == to { 1e-3 } else { to - from }).clamp(0.0, 1.0)
        };
        let slowed = |share: f64| plain * (1.0 - share + share / factor);
        (match self.scaling {
            Scaling::None => plain,
            Scaling::Linear => slowed(1.0),
            Scaling::Dynamic => {
                let growth = 1.0 + factor * (length as f64 / trained - 1.0).max(0.0);
                (base * growth.powf(width / (width - 2.0))).powf(exponent)
            }
            Scaling::Llama3 { low, high } => slowed(1.0 - ramp(trained * plain / TAU, low, high)),
            Scaling::Yarn { first, last } => slowed(ramp(pair as f64, first, last)),
        }) as f32
    }

    /// The cosine and sine tables, with one row for each of `positions`, which must end the
    /// sequence. Angles are computed in `f32`, as in training.
    pub fn tables(&self, positions: Range<usize>) -> [Vec<f32>; 2] {
        let pairs = 0..self.width / 2;
        let frequencies = Vec::from_iter(pairs.map(|pair| self.frequency(pair, positions.end)));
        let row = |position| frequencies.iter().map(move |it| position as f32 * it);
        [f32::cos, f32::sin].map(|wave| {
            positions.clone().flat_map(row).map(|it| wave(it) * self.amplitude as f32).collect()
        })
    }
}

/// Reads the RoPE parameters from `rope_scaling`, or from `rope_parameters` if that is empty.
fn parameters(config: &Config) -> Result<Config, String> {
    for key in ["rope_scaling", "rope_parameters"] {
        let Some(keys) = config.section(key)?.filter(|it| it.entries().next().is_some()) else {
            continue;
        };
        if let Some((kind, _)) = keys.entries().find(|(_, value)| value.is_object()) {
            return Err(format!(
                "`{key}` has a section for `{kind}`, but all blocks must use the same RoPE settings"
            ));
        }
        return Ok(keys);
    }
    Ok(Config::default())
}
