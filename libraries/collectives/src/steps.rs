//! Turns a collective's rounds into one rank's sends, receives and additions.
//!
//! Each part is reduced on one rank, in a fixed order, and then copied to the others, so all ranks
//! get bit-identical results.

use std::ops::Range;

use catlass_ops_base::Map;
use catlass_runtime::boost_comm::{Fork, Operand, Request, Tiling};
use catlass_runtime::{DType, Result, TensorDesc};

use crate::algorithm::Move;
use crate::collective::{Collective, Round, root};

/// A one-row tensor, split into parts of equal size.
#[derive(Clone, Copy)]
struct Parts<'a>(&'a Operand, usize);

impl Parts<'_> {
    /// Returns these parts, clipped to the end of the tensor.
    fn get(self, parts: &Range<usize>) -> Result<Operand> {
        let [start, end] = [parts.start, parts.end].map(|part| (part * self.1).min(length(self.0)));
        self.0.narrow(1, start..end)
    }

    fn one(self, part: usize) -> Result<Operand> {
        self.get(&(part..part + 1))
    }
}

fn length(row: &Operand) -> usize {
    row.shape()[1]
}

/// Appends this rank's steps to `tiling`. The output `y` and the input `x` each have one row.
pub(crate) fn append(
    tiling: &mut Tiling,
    collective: Collective,
    request: &Request,
    rounds: &[Round],
    [y, x]: [&Operand; 2],
) -> Result<()> {
    let (me, size) = (request.rank.index(), collective.part_elements(request));
    let (xs, ys) = (Parts(x, size), Parts(y, size));
    let (reducing, gathering) = rounds.split_at(rounds.partition_point(|round| round.adds));
    // Copy the data that stays on this device while the first round's sends are in flight.
    let mut keep = |to: &Operand, from: &Operand| tiling.fork(|tiling| tiling.copy(to, from));
    match collective {
        Collective::AllReduce => {
            reduce(tiling, reducing, ys, xs)?;
            gathering
                .iter()
                .try_for_each(|round| exchange(tiling, round, |it| ys.get(&it.parts), ys))
        }
        Collective::ReduceScatter => {
            let sums = tiling.scratch(TensorDesc::new(x.dtype(), x.shape()));
            reduce(tiling, reducing, Parts(&sums, size), xs)?;
            let mine = Parts(&sums, size).one(me)?;
            tiling.copy(&y.narrow(1, 0..length(&mine))?, &mine)?;
            clear(tiling, &y.narrow(1, length(&mine)..size)?)
        }
        Collective::AllGather => {
            let kept = keep(&ys.one(me)?, x)?;
            gather(tiling, gathering, |_| Ok(x.clone()), &kept, ys)
        }
        Collective::Broadcast => {
            let kept = if me == root(request) { keep(y, x)? } else { tiling.fork(|_| Ok(()))? };
            gather(tiling, gathering, |it| xs.get(&it.parts), &kept, ys)
        }
        Collective::AllToAll => {
            let (mine, slots) = (xs.one(me)?, y.reshape([request.rank.count(), size])?);
            let filled = slots.narrow(1, 0..length(&mine))?;
            let slot = |rank: usize| filled.narrow(0, rank..rank + 1);
            let kept = keep(&slot(me)?, &mine)?;
            for round in gathering {
                let sends = send(tiling, round, |it| xs.one(it.to))?;
                arrivals(round, me).try_for_each(|it| tiling.receive(it.from, &slot(it.from)?))?;
                sends.iter().for_each(|sent| tiling.join(sent));
            }
            tiling.join(&kept);
            clear(tiling, &slots.narrow(1, length(&mine)..size)?)
        }
    }
}

/// Runs the reducing rounds. Afterwards this rank's part of `sums` is fully reduced; the other
/// parts are scratch.
fn reduce(tiling: &mut Tiling, rounds: &[Round], sums: Parts, x: Parts) -> Result<()> {
    let me = tiling.rank().index();
    let mut is_summed = Vec::from_iter((0..tiling.rank().count()).map(|part| part == me));
    rounds
        .iter()
        .flat_map(|round| arrivals(round, me))
        .for_each(|it| is_summed[it.parts.clone()].fill(true));
    let kept = tiling.fork(|tiling| {
        let mut summed = (0..is_summed.len()).filter(|&part| is_summed[part]);
        summed.try_for_each(|part| tiling.copy(&sums.one(part)?, &x.one(part)?))
    })?;
    for round in rounds {
        let sends = send(tiling, round, |it| {
            if is_summed[it.parts.start] { sums } else { x }.get(&it.parts)
        })?;
        tiling.join(&kept);
        for it in arrivals(round, me) {
            let sum = sums.get(&it.parts)?;
            let term = tiling.scratch(TensorDesc::new(sum.dtype(), sum.shape()));
            tiling.receive(it.from, &term)?;
            tiling.add(&sum, &term)?;
        }
        sends.iter().for_each(|sent| tiling.join(sent));
    }
    tiling.join(&kept);
    Ok(())
}

/// Runs the gathering rounds. The first sends from the input; later ones forward parts already
/// received into the output.
fn gather(
    tiling: &mut Tiling,
    rounds: &[Round],
    input: impl Fn(&Move) -> Result<Operand>,
    kept: &Fork,
    y: Parts,
) -> Result<()> {
    rounds.iter().take(1).try_for_each(|round| exchange(tiling, round, &input, y))?;
    tiling.join(kept);
    rounds.iter().skip(1).try_for_each(|round| exchange(tiling, round, |it| y.get(&it.parts), y))
}

fn exchange(
    tiling: &mut Tiling,
    round: &Round,
    source: impl Fn(&Move) -> Result<Operand>,
    y: Parts,
) -> Result<()> {
    let sends = send(tiling, round, source)?;
    arrivals(round, tiling.rank().index())
        .try_for_each(|it| tiling.receive(it.from, &y.get(&it.parts)?))?;
    sends.iter().for_each(|sent| tiling.join(sent));
    Ok(())
}

/// Starts all of the rank's sends of a round at once.
fn send(
    tiling: &mut Tiling,
    round: &Round,
    source: impl Fn(&Move) -> Result<Operand>,
) -> Result<Vec<Fork>> {
    let me = tiling.rank().index();
    let departures = round.moves.iter().filter(|it| it.from == me);
    departures.map(|it| tiling.fork(|tiling| tiling.send(it.to, &source(it)?))).collect()
}

fn arrivals(round: &Round, rank: usize) -> impl Iterator<Item = &Move> {
    round.moves.iter().filter(move |it| it.to == rank)
}

/// Zeroes the padding rows that appear when the first axis does not divide among the ranks.
fn clear(tiling: &mut Tiling, padding: &Operand) -> Result<()> {
    let dtype = if padding.dtype() == DType::I32 { DType::I32 } else { DType::F32 };
    Map::new("clear", padding, &[]).in_type(dtype).tile(tiling, |core, piece| {
        core.fill(piece.register(0), 0.0);
        piece.register(0)
    })
}
