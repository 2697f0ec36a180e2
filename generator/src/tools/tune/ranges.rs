//! The `prefer` ranges by which the router sends each problem to its own recipe.

use catlass_runtime::kernel::FRACTAL;

use super::Tuned;
use super::variants::{Variant, kinds};
use crate::recipe::{M, N, Preferred};
use crate::tools::error::Result;

/// The largest extent that a kernel takes.
const EVERY_M: usize = 1 << 30;

/// For each variant, its problems' n and k, with the m that are nearer to theirs than to another's:
/// with `covers_all` every such m, and otherwise those within a factor of two.
pub(crate) fn ranges(
    tuned: &[Tuned],
    variants: &[Variant],
    covers_all: bool,
) -> Result<Vec<Vec<Preferred>>> {
    let kinds = kinds(tuned.iter().map(|tuned| tuned.job));
    let sizes = tuned.iter().map(|tuned| tuned.job.sizes()).collect::<Result<Vec<_>>>()?;
    let of_problem = |job: usize| {
        let [m, n, k] = sizes[job];
        let rivals = (0..tuned.len())
            .filter(|&other| kinds[other] == kinds[job] && sizes[other][N..] == [n, k]);
        let rivals = rivals.map(|other| sizes[other][M]);
        let first =
            rivals.clone().filter(|&other| other < m).max().map_or(1, |below| border(below, m) + 1);
        let last =
            rivals.filter(|&other| other > m).min().map_or(EVERY_M, |above| border(m, above));
        let [least, most] =
            if covers_all { [1, EVERY_M] } else { [m.div_ceil(2), (2 * m).max(FRACTAL)] };
        [n, k, first.max(least), last.min(most)]
    };
    let of_variant = |variant: &Variant| {
        let mut spans: Vec<[usize; 4]> =
            variant.serves.iter().map(|&(job, _)| of_problem(job)).collect();
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            let joins = next[..2] == kept[..2] && next[2] <= kept[3] + 1;
            kept[3] = if joins { next[3] } else { kept[3] };
            joins
        });
        spans
            .into_iter()
            .map(|[n, k, first, last]| [Some(first..=last), Some(n..=n), Some(k..=k)])
            .collect()
    };
    Ok(variants.iter().map(of_variant).collect())
}

/// The last m that goes with `low`. That is midway by ratio, but a tile's rows come in whole fractals:
/// up to the end of one they are free, and past it they cost another pass over B.
fn border(low: usize, high: usize) -> usize {
    ((low * high).isqrt() / FRACTAL * FRACTAL).max(low.next_multiple_of(FRACTAL)).min(high - 1)
}
