//! The communication algorithms. Each is defined as an all-gather; running its rounds backwards and
//! adding what arrives gives a reduce-scatter.

use std::ops::Range;

use catlass_runtime::boost_comm::Topology;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Algorithm {
    /// Every rank sends its part to all others at once, each over a direct link.
    Direct,
    /// Pairs of ranks exchange all the parts they hold, so the data per rank doubles every round.
    HalvingDoubling,
    /// Every rank forwards the part it last received to its neighbour in a ring.
    Ring,
    /// Like `Direct`, but along shortest paths, which may share links.
    Naive,
    /// Like `Direct`, first among the ranks that have the same place in their servers, and then inside each server.
    TwoLevel,
}

#[derive(Clone)]
pub(crate) struct Move {
    pub from: usize,
    pub to: usize,
    pub parts: Range<usize>,
}

impl Move {
    pub fn of_part(from: usize, to: usize, part: usize) -> Self {
        Self { from, to, parts: part..part + 1 }
    }
}

impl Algorithm {
    pub const ALL: [Self; 5] =
        [Self::Direct, Self::HalvingDoubling, Self::Ring, Self::Naive, Self::TwoLevel];

    pub fn name(self) -> &'static str {
        ["direct", "halving_doubling", "ring", "naive", "two_level"][self as usize]
    }

    /// Returns the transfers of each round of an all-gather, or why the topology is unsuitable.
    pub fn all_gather(self, topology: &Topology) -> Result<Vec<Vec<Move>>, String> {
        let count = topology.devices();
        let rounds: Vec<Vec<Move>> = match self {
            Self::Direct | Self::Naive => {
                let others =
                    |from| (1..count).map(move |by| Move::of_part(from, (from + by) % count, from));
                vec![(0..count).flat_map(others).collect()]
            }
            Self::HalvingDoubling if !count.is_power_of_two() => {
                return Err(format!("the number of ranks must be a power of two, not {count}"));
            }
            Self::HalvingDoubling => {
                let swap = |from: usize, size: usize| {
                    let first = from / size * size;
                    Move { from, to: from ^ size, parts: first..first + size }
                };
                let round = |level: u32| (0..count).map(|from| swap(from, 1 << level)).collect();
                (0..count.ilog2()).map(round).collect()
            }
            Self::TwoLevel => {
                let chips = server_size(topology)
                    .ok_or("the ranks do not fill two or more equal servers")?;
                let column = |rank: usize| (rank % chips..count).step_by(chips);
                let between = |from| column(from).map(move |to| Move::of_part(from, to, from));
                let inside = |from: usize| {
                    let peers =
                        (1..chips).map(move |by| from / chips * chips + (from + by) % chips);
                    peers.flat_map(move |to| {
                        column(from).map(move |part| Move::of_part(from, to, part))
                    })
                };
                let between = (0..count).flat_map(between).filter(|it| it.from != it.to);
                vec![between.collect(), (0..count).flat_map(inside).collect()]
            }
            Self::Ring => {
                let ring =
                    find_ring(topology).ok_or("it finds no ring of links through all ranks")?;
                let pass = |at: usize, round: usize| {
                    Move::of_part(
                        ring[at],
                        ring[(at + 1) % count],
                        ring[(at + count - round) % count],
                    )
                };
                (0..count - 1).map(|round| (0..count).map(|at| pass(at, round)).collect()).collect()
            }
        };
        let is_unlinked = |it: &&Move| self != Self::Naive && !are_linked(topology, it.from, it.to);
        match rounds.iter().flatten().find(is_unlinked) {
            Some(Move { from, to, .. }) => Err(format!("ranks {from} and {to} have no link")),
            None => Ok(rounds),
        }
    }
}

fn are_linked(topology: &Topology, from: usize, to: usize) -> bool {
    topology.shortest_path(from, to).is_ok_and(|path| path.links.len() == 1)
}

/// The ranks in a server: rank 0, and those after it that it reaches as it does rank 1.
fn server_size(topology: &Topology) -> Option<usize> {
    let way = |to| topology.shortest_path(0, to).ok().map(|path| (path.link_types(), path.gb_s));
    let count = topology.devices();
    (2..count).find(|&to| way(to) != way(1)).filter(|&chips| count.is_multiple_of(chips))
}

/// Searches for a ring through all ranks by backtracking. The problem is NP-complete, so the search
/// gives up after `MOST_TRIES` steps.
fn find_ring(topology: &Topology) -> Option<Vec<usize>> {
    const MOST_TRIES: usize = 20_000;

    fn extend(
        ring: &mut Vec<usize>,
        unvisited: &mut [bool],
        neighbours: &[Vec<usize>],
        tries: &mut usize,
    ) -> bool {
        let last = ring[ring.len() - 1];
        if ring.len() == neighbours.len() {
            return last == 0 || neighbours[last].contains(&0);
        }
        // Try the neighbour with the fewest unvisited neighbours first; this rarely strands a rank.
        let ways_on = |rank: usize| neighbours[rank].iter().filter(|&&it| unvisited[it]).count();
        let mut candidates =
            Vec::from_iter(neighbours[last].iter().copied().filter(|&it| unvisited[it]));
        candidates.sort_by_cached_key(|&rank| ways_on(rank));
        let can_close = neighbours[0].iter().any(|&it| unvisited[it]);
        for next in candidates.into_iter().filter(|_| can_close) {
            let Some(left) = tries.checked_sub(1) else { break };
            (*tries, unvisited[next]) = (left, false);
            ring.push(next);
            if extend(ring, unvisited, neighbours, tries) {
                return true;
            }
            ring.pop();
            unvisited[next] = true;
        }
        false
    }

    let ranks = 0..topology.devices();
    let linked = |from| ranks.clone().filter(|&to| are_linked(topology, from, to)).collect();
    let neighbours: Vec<Vec<usize>> = ranks.clone().map(linked).collect();
    let (mut ring, mut unvisited) = (vec![0], Vec::from_iter(ranks.map(|rank| rank > 0)));
    extend(&mut ring, &mut unvisited, &neighbours, &mut { MOST_TRIES }).then_some(ring)
}
