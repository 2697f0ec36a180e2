//! The constant tables of rotary position embeddings.

use std::f64::consts::TAU;

use catlass_gen::model::Config;

pub(crate) struct Rotary {
    /// In radians a position, for each pair of a head's elements.
    frequencies: Vec<f32>,
    amplitude: f32,
}

impl Rotary {
    /// For heads whose first `width` elements turn.
    pub fn of(config: &Config, width: usize) -> Result<Self, String> {
        let scaling = config.section("rope_scaling")?.or(config.section("rope_parameters")?);
        let scaling = scaling.unwrap_or_default();
        let number = |key, default| Ok::<_, String>(scaling.number(key)?.unwrap_or(default));
        let needed = |key| scaling.number(key)?.ok_or(format!("its rotary scaling lacks `{key}`"));
        let base = number("rope_theta", config.number("rope_theta")?.unwrap_or(1e4))?;
        let trained = config.number("max_position_embeddings")?.unwrap_or(2048.0);
        let trained = number("original_max_position_embeddings", trained)?;
        let plain = |pair: usize| base.powf(-2.0 * pair as f64 / width as f64);
        let ramp =
            |x: f64, from: f64, to: f64| ((x - from) / (to - from).max(1e-3)).clamp(0.0, 1.0);

        // Each kind slows some pairs by a factor, wholly or by a share.
        let (factor, mut amplitude) = (number("factor", 1.0)?, 1.0);
        let pairs = 0..width / 2;
        let shares: Vec<f64> = match scaling.word("rope_type").or(scaling.word("type")) {
            None if factor != 1.0 => return Err("its rotary scaling lacks `rope_type`".into()),
            // The dynamic kind only differs past the context.
            None | Some("default" | "dynamic") => pairs.map(|_| 0.0).collect(),
            Some("linear") => needed("factor").map(|_| pairs.map(|_| 1.0).collect())?,
            Some("llama3") => {
                let (low, high) = (needed("low_freq_factor")?, needed("high_freq_factor")?);
                pairs.map(|pair| 1.0 - ramp(trained * plain(pair) / TAU, low, high)).collect()
            }
            Some("yarn") => {
                amplitude = number("attention_factor", 1.0 + 0.1 * factor.max(1.0).ln())?;
                let pair_with = |turns: f64| width as f64 * (trained / turns / TAU).log(base) / 2.0;
                let mut first = pair_with(number("beta_fast", 32.0)?);
                let mut last = pair_with(number("beta_slow", 1.0)?);
                if scaling.flag("truncate", true)? {
                    (first, last) = (first.floor(), last.ceil());
                }
                let (first, last) = (first.max(0.0), last.min(width as f64 - 1.0));
                pairs.map(|pair| ramp(pair as f64, first, last)).collect()
            }
            Some(other) => {
                return Err(format!(
                    "its `rope_type` is {other:?}; default, dynamic, linear, llama3 and yarn are built"
                ));
            }
        };
        let frequency = |(pair, share)| (plain(pair) * (1.0 - share + share / factor)) as f32;
        let frequencies: Vec<f32> = shares.into_iter().enumerate().map(frequency).collect();
        if !frequencies.iter().all(|frequency| frequency.is_finite()) {
            return Err("`rope_theta` and the rotary scaling's `factor` cannot be 0".into());
        }
        Ok(Self { frequencies, amplitude: amplitude as f32 })
    }

    /// The cosines and the sines, with a row for each position. Angles are in `f32`, as in training.
    pub fn tables(&self, positions: usize) -> [Vec<f32>; 2] {
        let row = |position| self.frequencies.iter().map(move |it| position as f32 * it);
        [f32::cos, f32::sin]
            .map(|wave| (0..positions).flat_map(row).map(|it| wave(it) * self.amplitude).collect())
    }
}
