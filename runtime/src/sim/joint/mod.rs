//! Operations that several devices carry out together.
//!
//! Data between devices is moved by copy engines, as the vendor's collectives do it, so the cores are free
//! to run launches meanwhile. Each device brings a graph of steps. Once all have, the graphs are joined at
//! their sends and receives, and the steps run in the order of their start times.

mod engine;
mod graph;
mod hazards;
mod run;

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

pub(super) use self::run::run;
use super::launch::{Launch, Watcher};
use super::tensor::Tensor;

/// One device's part.
pub(crate) struct Joint {
    pub name: &'static str,
    /// What every device's part must have alike; `None` if the others take no part.
    pub agreement: Option<String>,
    pub steps: Vec<Step<Launch, Tensor>>,
    pub watcher: Option<Arc<dyn Watcher>>,
}

/// A plan has steps too, with what will become their launches and their tensors.
pub(crate) struct Step<L, T> {
    pub action: Action<L, T>,
    /// The earlier steps that must have ended.
    pub after: Vec<usize>,
    pub source: &'static Location<'static>,
}

pub(crate) enum Action<L, T> {
    Launch(L),
    /// Writes where the peer's matching receive says, without waiting for the peer to get there. It ends
    /// when the bytes have landed.
    Send {
        peer: usize,
        from: T,
    },
    /// Ends with the peer's matching send: the nth to this device, for the nth receive from that one.
    Receive {
        peer: usize,
        to: T,
    },
    Copy {
        to: T,
        from: T,
        adds: bool,
    },
}

impl Action<Launch, Tensor> {
    /// Its tensors, and whether it writes each.
    pub fn views(&self) -> Vec<(Tensor, bool)> {
        match self {
            Self::Launch(launch) => launch.views.clone(),
            Self::Send { from, .. } => vec![(from.clone(), false)],
            Self::Receive { to, .. } => vec![(to.clone(), true)],
            Self::Copy { to, from, .. } => vec![(from.clone(), false), (to.clone(), true)],
        }
    }
}

impl fmt::Display for Action<Launch, Tensor> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Launch(launch) => write!(f, "launches {}", launch.name),
            Self::Send { peer, from } => write!(f, "sends {} to device {peer}", from.desc),
            Self::Receive { peer, to } => write!(f, "receives {} from device {peer}", to.desc),
            Self::Copy { from, adds: true, .. } => write!(f, "adds {}", from.desc),
            Self::Copy { from, .. } => write!(f, "copies {}", from.desc),
        }
    }
}
