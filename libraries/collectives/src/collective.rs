//! The collectives: their signatures, and their rounds under a given algorithm.

use catlass_ops_base::same_shape;
use catlass_runtime::TensorDesc;
use catlass_runtime::boost_comm::{OpType, OptionType, Options, Request, Signature};

use crate::algorithm::{Algorithm, Move};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Collective {
    AllReduce,
    AllGather,
    ReduceScatter,
    Broadcast,
    AllToAll,
}

/// Transfers that run concurrently. A rank starts its transfers once it has received everything
/// from the previous round.
pub(crate) struct Round {
    pub moves: Vec<Move>,
    /// Whether received data is added to the destination instead of replacing it.
    pub adds: bool,
}

impl Collective {
    pub const ALL: [Self; 5] =
        [Self::AllReduce, Self::AllGather, Self::ReduceScatter, Self::Broadcast, Self::AllToAll];

    pub fn signature(self) -> Signature {
        const RANKS: &[(&str, OptionType)] = &[("ranks", OptionType::Size)];
        let of = |name, infer| Signature::new(name, OpType::Collective, &["x"], infer);
        match self {
            Self::AllReduce => of("AllReduce", same_shape),
            Self::Broadcast => {
                of("Broadcast", same_shape).with_options(&[("root", OptionType::Size)])
            }
            Self::AllGather => {
                of("AllGather", |x, options| with_rows(x, options, usize::saturating_mul))
                    .with_options(RANKS)
            }
            Self::ReduceScatter => {
                of("ReduceScatter", |x, options| with_rows(x, options, usize::div_ceil))
                    .with_options(RANKS)
            }
            Self::AllToAll => {
                of("AllToAll", |x, options| with_rows(x, options, padded)).with_options(RANKS)
            }
        }
    }

    /// The algorithms that implement this collective. An all-to-all gains nothing from forwarding
    /// data, so it has only the two one-round algorithms.
    pub fn algorithms(self) -> &'static [Algorithm] {
        if self == Self::AllToAll {
            &[Algorithm::Direct, Algorithm::Naive]
        } else {
            &Algorithm::ALL
        }
    }

    pub fn reduces(self) -> bool {
        matches!(self, Self::AllReduce | Self::ReduceScatter)
    }

    /// The elements in one part. The data is split into one part per rank; the last parts may be
    /// shorter or empty.
    pub fn part_elements(self, request: &Request) -> usize {
        let elements = request.output.elements();
        if self == Self::ReduceScatter { elements } else { elements.div_ceil(request.rank.count()) }
    }

    pub fn rounds(self, algorithm: Algorithm, request: &Request) -> Result<Vec<Round>, String> {
        let (gather, count) =
            (algorithm.all_gather(request.rank.topology())?, request.rank.count());
        let moving = |moves| Round { moves, adds: false };
        let reduce = || {
            let back = |it: &Move| Move { from: it.to, to: it.from, parts: it.parts.clone() };
            Vec::from_iter(
                gather
                    .iter()
                    .rev()
                    .map(|moves| Round { moves: moves.iter().map(back).collect(), adds: true }),
            )
        };
        Ok(match self {
            Self::ReduceScatter => reduce(),
            Self::AllReduce => reduce().into_iter().chain(gather.into_iter().map(moving)).collect(),
            Self::AllGather | Self::AllToAll => gather.into_iter().map(moving).collect(),
            Self::Broadcast => {
                let root = root(request);
                if root >= count {
                    return Err(format!("`root` is {root}, but the last rank is {}", count - 1));
                }
                let scatter = (0..count).map(|to| Move::of_part(root, to, to)).collect();
                let to_others = |moves: Vec<Move>| {
                    moving(moves.into_iter().filter(|it| it.to != root).collect())
                };
                [scatter].into_iter().chain(gather).map(to_others).collect()
            }
        })
    }
}

pub(crate) fn root(request: &Request) -> usize {
    request.options.size("root").unwrap_or(0)
}

fn padded(rows: usize, ranks: usize) -> usize {
    rows.div_ceil(ranks).saturating_mul(ranks)
}

/// Infers an output like the input, but with `rows(first extent, ranks)` as its first extent.
fn with_rows(
    inputs: &[TensorDesc],
    options: &Options,
    rows: fn(usize, usize) -> usize,
) -> Result<TensorDesc, String> {
    let (x, ranks) = (&inputs[0], options.size("ranks").filter(|&ranks| ranks > 0));
    let mut shape = x.shape().to_vec();
    let first = shape.first_mut().ok_or_else(|| format!("{x} has no first axis"))?;
    *first = rows(*first, ranks.ok_or("the option `ranks` is required when there is no device")?);
    Ok(TensorDesc::new(x.dtype(), shape))
}
