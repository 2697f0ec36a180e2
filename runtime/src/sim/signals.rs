//! Cross-core counters. Each reader keeps its own, carrying what it cares about: clocks or times.

use std::collections::{HashMap, VecDeque};

use catlass_base::{HazardKind, Pipe};

use super::fault::Fault;
use super::isa::{CoreId, Instruction, Op, Peers, SIGNAL_IDS, Site};
use super::names::Names;

/// What a signal carries to its receivers.
pub(crate) trait Token: Clone {
    /// Combines what two senders of one signal know.
    fn merge(&mut self, other: &Self);
}

/// The cores that send one signal together, and those that receive it.
struct Channel<T> {
    senders: Vec<usize>,
    receivers: Vec<usize>,
    /// For each sender, what it has sent ahead of the others.
    sent: Vec<VecDeque<T>>,
}

pub(crate) struct Signals<T> {
    cores: Vec<CoreId>,
    /// By peers, id, the block (unless all take part), and whether vector cores send.
    channels: HashMap<(Peers, u8, Option<usize>, bool), Channel<T>>,
    counters: Vec<VecDeque<T>>,
}

impl<T: Token> Signals<T> {
    pub fn new(cores: Vec<CoreId>) -> Self {
        let counters = vec![VecDeque::new(); cores.len() * SIGNAL_IDS];
        Self { cores, channels: HashMap::new(), counters }
    }

    /// Sends from the core at index `sender`. Once every sender has, gives the signal and the
    /// indices of the cores whose counter it raised.
    pub fn send(&mut self, sender: usize, peers: Peers, id: u8, token: T) -> Option<(T, &[usize])> {
        let CoreId { block, lane } = self.cores[sender];
        let (block, from_vectors) = ((peers != Peers::All).then_some(block), lane.is_some());
        let channel = self.channels.entry((peers, id, block, from_vectors)).or_insert_with(|| {
            let members = |vectors: bool| {
                let belongs = |core: &CoreId| {
                    core.lane.is_some() == vectors && block.is_none_or(|block| core.block == block)
                };
                (0..self.cores.len())
                    .filter(|&index| belongs(&self.cores[index]))
                    .collect::<Vec<_>>()
            };
            let senders = members(from_vectors);
            let receivers = members(from_vectors != (peers == Peers::Partners));
            Channel { sent: vec![VecDeque::new(); senders.len()], senders, receivers }
        });

        channel.sent[channel.senders.partition_point(|&index| index < sender)].push_back(token);
        if channel.sent.iter().any(VecDeque::is_empty) {
            return None;
        }
        let tokens = channel.sent.iter_mut().filter_map(VecDeque::pop_front);
        let signal = tokens.reduce(|mut signal, token| {
            signal.merge(&token);
            signal
        })?;
        for receiver in &channel.receivers {
            self.counters[receiver * SIGNAL_IDS + usize::from(id)].push_back(signal.clone());
        }
        Some((signal, &channel.receivers))
    }

    pub fn receive(&mut self, receiver: usize, id: u8) -> Option<T> {
        self.counters[receiver * SIGNAL_IDS + usize::from(id)].pop_front()
    }

    /// The signals that were sent and never received, with their ids.
    pub fn leftovers(&self) -> impl Iterator<Item = (usize, &T)> {
        let arrived = self.counters.iter().enumerate();
        let arrived = arrived.filter_map(|(at, counter)| Some((at % SIGNAL_IDS, counter.front()?)));
        let mut channels: Vec<_> = self.channels.iter().collect();
        channels.sort_by_key(|(key, channel)| (channel.senders[0], key.1, key.0 as u8));
        arrived.chain(channels.into_iter().flat_map(|(key, channel)| {
            channel.sent.iter().filter_map(VecDeque::front).map(|token| (usize::from(key.1), token))
        }))
    }
}

/// A core at a cross-core wait.
#[derive(Clone, Copy)]
pub(crate) struct Waiter(CoreId, Pipe, u8, Site);

impl Waiter {
    pub fn of(core: CoreId, Instruction { op, site, .. }: &Instruction) -> Option<Self> {
        let &Op::Await { before, id } = op else { return None };
        Some(Self(core, before, id, *site))
    }
}

/// Once no core can go on: the deadlock, if any of them has not ended.
pub(crate) fn find_deadlock(
    names: &Names,
    waiters: impl Iterator<Item = Waiter>,
) -> Result<(), Box<Fault>> {
    const LISTED: usize = 6;
    let waiters: Vec<Waiter> = waiters.collect();
    if waiters.is_empty() {
        return Ok(());
    }
    let message = format!(
        "no core will send the signal that stops {}",
        catlass_base::text::count(waiters.len(), "core")
    );
    let fault = Fault::new(HazardKind::Deadlock, message);
    Err(waiters.into_iter().take(LISTED).fold(fault, |fault, Waiter(core, pipe, id, site)| {
        fault.by(core, pipe, format!("waits for {}", names.signal(id.into())), site)
    }))
}
