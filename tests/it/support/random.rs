//! Random problems for random recipes.

use fastrand::Rng;
use serde_json::Value;
pub use test_recipes::{attention_recipe, recipe, recipe_across_rows, recipe_with_block_scales};
use test_recipes::{one_in, pick};

use super::{Conv, Problem};

/// Up to a few of the recipe's tiles on each axis, and rarely none or one.
pub fn problem(random: &mut Rng, recipe: &Value) -> Problem {
    let mut sizes: [usize; 3] = std::array::from_fn(|axis| match random.usize(..16) {
        0 => 0,
        1 | 2 => 1,
        _ => random
            .usize(2..=(4 * recipe["tile"]["l1"][axis].as_u64().unwrap_or(90) as usize).min(500)),
    });
    let steps = recipe["epilogue"].to_string();
    sizes[1] = sizes[1].max(steps.contains("quantize_rows").into());
    if steps.contains("swiglu") {
        // B's second half starts on a strip, or on a byte.
        let is_i4 = recipe["dtype"]["b"] == "i4";
        let unit = if recipe["layout"]["b"] == "zn" { 64 } else { 1 + usize::from(is_i4) };
        sizes[1] = 2 * sizes[1].next_multiple_of(unit);
    }
    if recipe["op"] == "conv2d" {
        let (filter, dilations) = (
            [(); 2].map(|()| pick(random, &[1, 1, 2, 3, 3, 5])),
            [(); 2].map(|()| pick(random, &[1, 1, 2, 3])),
        );
        let pads = [(); 4].map(|()| pick(random, &[0, 0, 1, 1, 4]));
        let least = |axis: usize| {
            ((filter[axis] - 1) * dilations[axis] + 1_usize)
                .saturating_sub(pads[axis] + pads[axis + 2])
                .max(1)
        };
        let images = [
            pick(random, &[1, 1, 2, 3]),
            sizes[2].div_ceil(4).max(1),
            least(0) + random.usize(..9),
            least(1) + random.usize(..22),
        ];
        let strides = [(); 2].map(|()| pick(random, &[1, 1, 2, 3]));
        return Problem::Conv(Conv {
            images,
            filters: [sizes[1].min(150), filter[0], filter[1]],
            strides,
            dilations,
            pads,
        });
    }
    if recipe["op"] == "grouped_gemm" {
        let along_k = recipe["groups"]["along"] == "k";
        let (mut left, unit) = (
            sizes[if along_k { 2 } else { 0 }],
            if recipe["dtype"].to_string().contains("i4") { 2 } else { 1 },
        );
        let mut groups = Vec::new();
        for _ in 0..random.usize(1..=5) {
            groups.push(if one_in(random, 4) { 0 } else { random.usize(0..=left) / unit * unit });
            left -= groups[groups.len() - 1];
        }
        groups.extend(random.bool().then_some(left));
        return Problem::Grouped { sizes, groups, along_k };
    }
    let batches: [[&[usize]; 2]; 8] = [
        [&[], &[]],
        [&[], &[]],
        [&[], &[]],
        [&[], &[]],
        [&[2], &[2]],
        [&[3], &[1]],
        [&[1], &[2]],
        [&[2, 1], &[1, 2]],
    ];
    Problem::Gemm { sizes, batches: pick(random, &batches).map(<[_]>::to_vec) }
}
