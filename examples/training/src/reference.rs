//! The training data, and an `f32` version of the network on the host to compare against.

use ndarray::{Array2, Axis};

const HIDDEN: usize = 32;
const GRADES: usize = 10;

pub struct Reference {
    /// One row per wine: `x` holds its standardised measurements, and `target` its one-hot grade.
    pub x: Array2<f32>,
    pub target: Array2<f32>,
    /// Each layer's weights, and its bias as one row.
    pub parameters: [Array2<f32>; 4],
}

impl Reference {
    /// Loads the 1,599 red wines of Cortez, Cerdeira, Almeida, Matos and Reis (2009), which tasters
    /// graded, and draws the initial weights.
    pub fn new() -> Self {
        let wines = linfa_datasets::winequality();
        let x = wines.records.mapv(|value| value as f32);
        let x = (&x - x.mean_axis(Axis(0)).expect("there are wines")) / x.std_axis(Axis(0), 0.0);
        let is_grade = |(wine, grade)| f32::from(wines.targets[wine] == grade);
        let target = Array2::from_shape_fn((x.nrows(), GRADES), is_grade);
        let mut random = fastrand::Rng::with_seed(1);
        let shapes = [(x.ncols(), HIDDEN), (1, HIDDEN), (HIDDEN, GRADES), (1, GRADES)];
        let draw = |shape| Array2::from_shape_simple_fn(shape, || (random.f32() - 0.5) / 2.0);
        Self { x, target, parameters: shapes.map(draw) }
    }

    /// Takes one gradient descent step, and returns the loss before it.
    pub fn step(&mut self, rate: f32) -> f32 {
        let Self { x, target, parameters: [w1, b1, w2, b2] } = &*self;
        let sum = |it: &Array2<f32>, axis| it.sum_axis(Axis(axis)).insert_axis(Axis(axis));
        let hidden = (x.dot(w1) + b1).mapv(f32::tanh);
        let odds = (hidden.dot(w2) + b2).mapv(f32::exp);
        let chances = &odds / sum(&odds, 1);
        let loss = -(chances.mapv(f32::ln) * target).sum() / x.nrows() as f32;

        let outer = (chances - target) / x.nrows() as f32;
        let inner = outer.dot(&w2.t()) * hidden.mapv(|h| 1.0 - h * h);
        let gradients = [x.t().dot(&inner), sum(&inner, 0), hidden.t().dot(&outer), sum(&outer, 0)];
        self.parameters.iter_mut().zip(gradients).for_each(|(it, by)| it.scaled_add(-rate, &by));
        loss
    }
}
