//! The fit: least squares on the logarithms of times and of parameters, with a loss that lets
//! single rows be wrong, and a pull towards the starting values where the rows say little.
//!
//! A simulation is dear, so the optimiser works on a linear model of the simulator. Each of its
//! answers is then simulated, and the model is moved there.

use catlass_runtime::calibration::Parameter;
use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
use nalgebra::storage::Owned;
use nalgebra::{DMatrix, DVector, Dyn};
use rayon::prelude::*;

use super::Measurement;
use crate::tools::error::Result;

const MOST_STEPS: usize = 12;

/// The step of a finite difference. Events change order within a smaller one, which is only noise.
const NUDGE: f64 = 0.08;

/// How far a row's slopes are trusted from where they were taken.
const REACH: f64 = 0.3;

/// The standard deviation of a parameter about its starting value, before any row is seen.
const SPREAD: f64 = 0.5;

/// No board repeats its times more closely.
const LEAST_NOISE: f64 = 0.002;

/// Errors beyond this are the parameters' fault. Taken for noise, they would leave the rows no say.
const MOST_NOISE: f64 = 0.1;

/// The parameters, each scaled so that its logarithm goes from -1 at one bound to 1 at the other.
pub(crate) type Point = DVector<f64>;

pub(crate) struct Fitter<'a> {
    rows: &'a [Measurement],
    parameters: Vec<Parameter>,
    start: Point,
    /// For each row, the slopes of its time's logarithm at some points. They owe nothing to any
    /// measured time, so all fits share them.
    slopes: Vec<Vec<(Point, Point)>>,
}

impl<'a> Fitter<'a> {
    /// `is_fresh` starts each parameter midway between its bounds, not at its value.
    pub fn new(rows: &'a [Measurement], parameters: Vec<Parameter>, is_fresh: bool) -> Self {
        let scaled = |&Parameter { value, bounds: [low, high], .. }: &Parameter| {
            let share = (value.clamp(low, high) / low).ln() / (high / low).ln();
            if is_fresh { 0.0 } else { 2.0 * share - 1.0 }
        };
        let start = Point::from_iterator(parameters.len(), parameters.iter().map(scaled));
        Self { rows, parameters, start, slopes: vec![Vec::new(); rows.len()] }
    }

    pub fn parameters_at(&self, point: &Point) -> Vec<Parameter> {
        let at = |(parameter, scaled): (&Parameter, &f64)| {
            let [low, high] = parameter.bounds;
            Parameter { value: low * (high / low).powf((scaled + 1.0) / 2.0), ..*parameter }
        };
        self.parameters.iter().zip(point).map(at).collect()
    }

    /// Whether any row's time has been seen to depend on a parameter.
    pub fn depends_on(&self, parameter: usize) -> bool {
        self.slopes.iter().flatten().any(|(_, slopes)| slopes[parameter] != 0.0)
    }

    /// The best point for some of the rows. It never starts from another fit's, which would let the
    /// rows that are left out have a say.
    pub fn fit(&mut self, rows: &[usize]) -> Result<Point> {
        let mut point = self.start.clone();
        let mut errors = self.errors(rows, &point)?;
        for _ in 0..MOST_STEPS {
            let mut model = Model {
                slopes: self.slopes_at(rows, &point, &errors)?,
                noise: noise(&errors),
                free: point.map(|scaled| scaled.clamp(-0.9, 0.9).atanh()),
                start: self.start.clone(),
                anchor: point.clone(),
                errors: errors.clone(),
            };
            model = LevenbergMarquardt::new()
                .with_scale_diag(false)
                .with_stepbound(0.5)
                .with_tol(1e-6)
                .minimize(model)
                .0;

            let before = model.loss(&errors, &point);
            let mut better = None;
            for length in [1.0, 0.4] {
                let next = point.lerp(&model.point(), length);
                let errors = self.errors(rows, &next)?;
                if model.loss(&errors, &next) < before {
                    better = Some((next, errors));
                    break;
                }
            }
            let Some(better) = better else { break };
            (point, errors) = better;
            if model.loss(&errors, &point) > 0.98 * before {
                break;
            }
        }
        Ok(point)
    }

    /// The logarithm of the simulated time over the measured one.
    fn error(&self, row: usize, point: &Point) -> Result<f64> {
        let row = &self.rows[row];
        Ok((row.simulate(&self.parameters_at(point))? / row.time_us).ln())
    }

    fn errors(&self, rows: &[usize], point: &Point) -> Result<DVector<f64>> {
        let errors = rows.par_iter().with_max_len(1).map(|&row| self.error(row, point));
        errors.collect::<Result<Vec<f64>>>().map(DVector::from_vec)
    }

    fn slopes_at(
        &mut self,
        rows: &[usize],
        point: &Point,
        errors: &DVector<f64>,
    ) -> Result<DMatrix<f64>> {
        let count = point.len();
        let near = |known: &[(Point, Point)]| {
            let is_near = |(at, slopes): &&(Point, Point)| {
                (0..count).all(|axis| {
                    slopes[axis].abs() < 1e-3 || (at[axis] - point[axis]).abs() <= REACH
                })
            };
            known.iter().rev().find(is_near).map(|(_, slopes)| slopes.transpose())
        };
        let slope = |index: usize, axis: usize| {
            // A parameter that has twice made no difference to a row is one that it does not use.
            let known = &self.slopes[rows[index]];
            if known.len() >= 2 && known.iter().all(|(_, slopes)| slopes[axis] == 0.0) {
                return Ok(0.0);
            }
            let (mut nudged, nudge) = (point.clone(), NUDGE.copysign(-point[axis]));
            nudged[axis] += nudge;
            Ok((self.error(rows[index], &nudged)? - errors[index]) / nudge)
        };
        let stale = (0..rows.len()).filter(|&index| near(&self.slopes[rows[index]]).is_none());
        let stale: Vec<usize> = stale.collect();
        let fresh = (0..stale.len() * count).into_par_iter().with_max_len(1);
        let fresh =
            fresh.map(|at| slope(stale[at / count], at % count)).collect::<Result<Vec<f64>>>()?;
        for (&index, slopes) in stale.iter().zip(fresh.chunks(count)) {
            self.slopes[rows[index]].push((point.clone(), Point::from_column_slice(slopes)));
        }
        let slopes: Vec<_> = rows.iter().filter_map(|&row| near(&self.slopes[row])).collect();
        Ok(DMatrix::from_rows(&slopes))
    }
}

/// The standard deviation of the errors, from their median, which outliers do not move.
fn noise(errors: &DVector<f64>) -> f64 {
    let mut sizes: Vec<f64> = errors.iter().map(|error| error.abs()).collect();
    sizes.sort_by(f64::total_cmp);
    (1.48 * sizes[sizes.len() / 2]).clamp(LEAST_NOISE, MOST_NOISE)
}

/// A residual whose square is the soft L1 loss of `z`, and its derivative.
fn soften(z: f64) -> (f64, f64) {
    let root = z.hypot(1.0);
    let factor = (2.0 / (root + 1.0)).sqrt();
    (z * factor, 1.0 / (root * factor))
}

/// The errors as linear functions of the parameters.
struct Model {
    anchor: Point,
    /// Each row's error at the anchor.
    errors: DVector<f64>,
    slopes: DMatrix<f64>,
    noise: f64,
    start: Point,
    /// What the optimiser moves. Its hyperbolic tangent is the point, which so stays in bounds.
    free: DVector<f64>,
}

impl Model {
    fn point(&self) -> Point {
        self.free.map(f64::tanh)
    }

    fn predicted(&self) -> DVector<f64> {
        &self.errors + &self.slopes * (self.point() - &self.anchor)
    }

    fn residuals_of(&self, errors: &DVector<f64>, point: &Point) -> DVector<f64> {
        let pulls = (point - &self.start) / SPREAD;
        let errors = errors.iter().map(|error| soften(error / self.noise).0);
        DVector::from_vec(errors.chain(pulls.iter().copied()).collect())
    }

    fn loss(&self, errors: &DVector<f64>, point: &Point) -> f64 {
        self.residuals_of(errors, point).norm_squared()
    }
}

impl LeastSquaresProblem<f64, Dyn, Dyn> for Model {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;
    type ParameterStorage = Owned<f64, Dyn>;

    fn set_params(&mut self, free: &DVector<f64>) {
        self.free.copy_from(free);
    }

    fn params(&self) -> DVector<f64> {
        self.free.clone()
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        Some(self.residuals_of(&self.predicted(), &self.point()))
    }

    fn jacobian(&self) -> Option<DMatrix<f64>> {
        let (errors, point) = (self.predicted(), self.point());
        let entry = |row: usize, axis: usize| {
            let by_point = match row.checked_sub(errors.len()) {
                None => soften(errors[row] / self.noise).1 * self.slopes[(row, axis)] / self.noise,
                Some(pulled) => f64::from(pulled == axis) / SPREAD,
            };
            by_point * (1.0 - point[axis] * point[axis])
        };
        Some(DMatrix::from_fn(errors.len() + point.len(), point.len(), entry))
    }
}
