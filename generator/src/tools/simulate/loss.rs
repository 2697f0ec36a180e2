//! What underflow and overflow took from a tensor.

use std::fmt;

use catlass_runtime::DType;

use super::range::Range;

/// A few subnormal values are usual in any tensor, and lose less than its other values do to rounding.
const HARMLESS_SUBNORMALS: f64 = 0.01;

/// Counts the values of one tensor that its type could not hold.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub total: usize,
    pub overflowed: usize,
    pub zeroed: usize,
    /// Values that became subnormal, and so kept fewer digits than the type has.
    pub subnormal: usize,
    /// The NaNs that saturation turned into zero.
    pub hidden_nans: usize,
}

impl Tally {
    /// Counts one value, which became `stored`.
    pub fn record(&mut self, exact: f64, stored: f64, range: Range) {
        self.total += 1;
        let change = (stored - exact).abs();
        if !exact.is_finite() {
            self.hidden_nans += usize::from(exact.is_nan() && stored == 0.0);
            self.overflowed += usize::from(exact.is_infinite() && stored.is_finite());
            return;
        }
        if change <= exact.abs() * range.precision / 2.0 {
            return;
        }
        if !stored.is_finite() {
            self.overflowed += 1;
        } else if !range.contains(exact) {
            self.overflowed += usize::from(change > range.rounding(exact.abs()));
        } else if exact.abs() < range.least_normal {
            *if stored == 0.0 { &mut self.zeroed } else { &mut self.subnormal } += 1;
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            total: self.total + other.total,
            overflowed: self.overflowed + other.overflowed,
            zeroed: self.zeroed + other.zeroed,
            subnormal: self.subnormal + other.subnormal,
            hidden_nans: self.hidden_nans + other.hidden_nans,
        }
    }

    /// The losses that are worth telling.
    pub fn losses(self, place: Place, dtype: DType, fate: Fate) -> impl Iterator<Item = Loss> {
        let Self { total, overflowed, zeroed, subnormal, hidden_nans } = self;
        let underflows = zeroed > 0 || subnormal as f64 > HARMLESS_SUBNORMALS * total as f64;
        [
            (overflowed > 0).then_some((Kind::Overflow(fate), overflowed)),
            underflows.then_some((Kind::Underflow { zeroed }, zeroed + subnormal)),
            (hidden_nans > 0).then_some((Kind::Nan, hidden_nans)),
        ]
        .into_iter()
        .flatten()
        .map(move |(kind, count)| Loss { place: place.clone(), dtype, kind, count, total })
    }
}

/// Where values are rounded to a type.
#[derive(Clone, Debug)]
pub(super) enum Place {
    /// While an input file is cast to its tensor's type.
    Input(String),
    /// While a narrow B is widened and scaled.
    ScaledWeights,
    /// In the accumulator, or in a step of the epilogue. Each element of C counts once.
    Arithmetic,
    Output,
}

/// What becomes of a value that overflows.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fate {
    NotFinite,
    Saturated,
    Wrapped,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Overflow(Fate),
    Underflow { zeroed: usize },
    Nan,
}

#[derive(Clone, Debug)]
pub(crate) struct Loss {
    place: Place,
    dtype: DType,
    kind: Kind,
    count: usize,
    total: usize,
}

impl Loss {
    pub fn kind(&self) -> &'static str {
        match self.kind {
            Kind::Overflow(_) => "overflow",
            Kind::Underflow { .. } => "underflow",
            Kind::Nan => "nan",
        }
    }

    pub fn place(&self) -> &str {
        match &self.place {
            Place::Input(name) => name,
            Place::ScaledWeights => "b × b_scale",
            Place::Arithmetic => "intermediate results",
            Place::Output => "c",
        }
    }

    pub fn report(&self) -> LostValues {
        LostValues {
            kind: self.kind(),
            place: self.place().to_owned(),
            dtype: self.dtype,
            count: self.count,
            total: self.total,
            message: self.to_string(),
        }
    }
}

/// Values that a type could not hold, in one tensor or at one step of a kernel.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct LostValues {
    /// How they were lost, such as `overflow` or `underflow`.
    pub kind: &'static str,
    /// The tensor or the step.
    #[serde(rename = "in")]
    pub place: String,
    /// The type that could not hold them.
    pub dtype: DType,
    /// How many values were lost.
    pub count: usize,
    /// How many values there are in all.
    #[serde(rename = "of")]
    pub total: usize,
    /// All of this as a sentence.
    pub message: String,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { dtype, count, total, .. } = self;
        match &self.place {
            Place::Input(name) => write!(f, "`{name}` has values")?,
            Place::ScaledWeights => write!(f, "`b`, once scaled by `b_scale`, has values")?,
            Place::Arithmetic => write!(f, "elements of C have intermediate results")?,
            Place::Output => write!(f, "C has values")?,
        }
        match self.kind {
            Kind::Nan => write!(f, " that are NaN: {count} of {total} are stored as zero"),
            Kind::Overflow(fate) => {
                let fate = match fate {
                    Fate::NotFinite => "become infinite or NaN",
                    Fate::Saturated => "saturate",
                    Fate::Wrapped => "wrap around",
                };
                write!(f, " too large for {dtype}: {count} of {total} overflow, and {fate}")
            }
            Kind::Underflow { zeroed } => {
                write!(f, " too small for {dtype}: {count} of {total} underflow, and ")?;
                match zeroed {
                    0 => write!(f, "lose digits"),
                    _ if zeroed == *count => write!(f, "become zero"),
                    _ => write!(f, "{zeroed} of them become zero"),
                }
            }
        }
    }
}
