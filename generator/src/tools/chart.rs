//! Plots with two logarithmic axes, as SVG.

use serde::Serialize;
use serde_json::{Value, json};

use crate::tools::error::Result;

const TEMPLATE: &str = include_str!("../../../templates/report/chart.svg.tera");

/// The plot's area within the picture.
const LEFT: f64 = 62.0;
const RIGHT: f64 = 500.0;
const TOP: f64 = 14.0;
const BOTTOM: f64 = 330.0;

/// Colours that people with any colour vision can tell apart.
pub(crate) const COLOURS: [&str; 6] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];

pub(crate) type Point = [f64; 2];

#[derive(Default)]
pub(crate) struct Chart {
    pub axes: [&'static str; 2],
    /// The least and the most of each axis.
    pub ranges: [[f64; 2]; 2],
    /// Lines to draw, each with its colour.
    pub lines: Vec<(&'static str, Vec<Point>)>,
    pub series: Vec<Series>,
}

#[derive(Serialize)]
pub(crate) struct Series {
    pub name: String,
    pub colour: &'static str,
    pub points: Vec<Point>,
}

impl Chart {
    pub fn svg(&self) -> Result<String> {
        let place = |axis: usize, value: f64| {
            let ([low, high], [from, to]) =
                (self.ranges[axis], [[LEFT, RIGHT], [BOTTOM, TOP]][axis]);
            let share = (value.clamp(low, high) / low).ln() / (high / low).ln();
            ((from + share * (to - from)) * 10.0).round() / 10.0
        };
        let placed = |points: &[Point]| -> Vec<Point> {
            points.iter().map(|&[x, y]| [place(0, x), place(1, y)]).collect()
        };
        let ticks = |axis: usize| -> Vec<Value> {
            let [low, high] = self.ranges[axis];
            let digits: &[f64] = if high / low < 1e3 { &[1.0, 2.0, 5.0] } else { &[1.0] };
            let mut ticks = Vec::new();
            for power in low.log10().floor() as i32..=high.log10() as i32 {
                let values = digits.iter().map(|digit| digit * 10_f64.powi(power));
                ticks.extend(values.filter(|value| (low..=high).contains(value)).map(|value| {
                    let label = format!("{value:.*}", -power.min(0) as usize);
                    json!({"at": place(axis, value), "label": label})
                }));
            }
            ticks
        };
        let line =
            |(colour, points): &(_, Vec<_>)| json!({"colour": colour, "points": placed(points)});
        let series = |series: &Series| Series {
            name: series.name.clone(),
            points: placed(&series.points),
            ..*series
        };
        let data = json!({
            "left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM,
            "axes": self.axes,
            "x_ticks": ticks(0),
            "y_ticks": ticks(1),
            "lines": self.lines.iter().map(line).collect::<Vec<_>>(),
            "all_series": self.series.iter().map(series).collect::<Vec<_>>(),
        });
        render(TEMPLATE, &data)
    }
}

/// A template of markup, in which all text from `data` is escaped.
pub(crate) fn render(template: &str, data: &Value) -> Result<String> {
    Ok(tera::Tera::one_off(template, &tera::Context::from_serialize(data)?, true)?)
}
