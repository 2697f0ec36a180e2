//! A launch of the simulator's own, whose instructions come from a program.
//!
//! The launch keeps its tensors and its workspaces, so its values, hazards and time are found as for any
//! other. The program allocates one stand-in for each tensor and one for all workspaces, in that order.
//! It copies nothing, launches one kernel, and then waits to be asked for instructions.

use std::any::Any;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use catlass_base::space::BLOCK;
use catlass_base::{DType, Error, LINE_BYTES, Result, Soc};

use super::channel::{Channel, Reply, Request};
use super::heap::Placed;
use super::recording::Recording;
use super::replay::{Kind, Replay};
use super::{describe, garbled};
use crate::sim::launch::Launch;
use crate::sim::view::Global;

/// A launch that is waiting for its program.
pub struct Guest(pub Launch);

impl Guest {
    /// The bytes of each allocation that the launch's tensors lie in.
    pub fn allocations(&self) -> impl Iterator<Item = usize> {
        self.0.bindings.iter().take_while(|it| it.allocation.is_some()).map(|it| it.bytes)
    }

    /// Which of them a matrix lies in, and its offset there.
    pub fn start_of(matrix: Global) -> [usize; 2] {
        [matrix.buffer.into(), matrix.offset]
    }

    /// The bytes from each matrix of a stack to the next, if they are evenly apart; 0 if one stands for all.
    pub fn stride_of(&self, first: Global) -> Option<usize> {
        let mut axes = self.0.stack_of(first).iter().rev().filter(|[extent, _]| *extent > 1);
        let Some(&[extent, stride]) = axes.next() else { return Some(0) };
        let span = |span, &[extent, outer]: &[usize; 2]| (outer == span).then_some(extent * outer);
        axes.try_fold(extent * stride, span).map(|_| stride)
    }

    /// The entries of each of the launch's index tensors.
    pub fn indices(&self) -> Result<Vec<Vec<usize>>> {
        let lists = self.0.lists.iter().cloned();
        lists.map(|mut list| list.read(false).map(|_| list.values)).collect()
    }

    /// Lets the program at the other end launch its kernel. `process` is
    /// dropped with the launch. `None` if the program ends first.
    pub fn host(
        self,
        socket: UnixStream,
        process: impl Any + Send + Sync,
        soc: &Soc,
    ) -> Result<Option<Launch>> {
        let (tensors, channel) = (self.allocations().count(), Arc::new(Channel::new(socket)));
        let (Self(mut launch), mut starts) = (self, Vec::new());
        while let Some(message) = channel.receive() {
            let [first, second] = message.words.map(|word| word as usize);
            match message.kind {
                Request::Chip => {
                    channel.send(Reply::Answer, [0; 4], &describe(soc, soc.cube_cores()))
                }
                Request::Allocate => {
                    starts.push([first, second]);
                    channel.send(
                        Reply::Answer,
                        [second.next_multiple_of(BLOCK) as u64, 0, 0, 0],
                        &[],
                    );
                }
                Request::Launch if starts.len() == tensors + 1 => {
                    let map = place(&mut launch, &starts)?.into_iter().collect();
                    let recording = Arc::new(Recording::new(channel, map).keeping(process));
                    let kind = Kind::numbered(first).ok_or_else(garbled)?;
                    Replay::install(&mut launch, soc, soc.cube_cores(), recording, kind, second);
                    return Ok(Some(launch));
                }
                Request::Complain => return Err(Error::Invalid(message.text())),
                Request::Launch
                | Request::Free
                | Request::Write
                | Request::Read
                | Request::Place
                | Request::Batch => return Err(garbled()),
            }
        }
        Ok(None)
    }
}

/// The workspaces follow each other in the last allocation, each from the start of a line of L2. What is
/// left after them becomes one more.
fn place(launch: &mut Launch, allocations: &[[usize; 2]]) -> Result<Vec<Placed>> {
    let (&[first, room], tensors) = allocations.split_last().ok_or_else(garbled)?;
    let mut starts = Vec::from_iter(tensors.iter().map(|&[start, _]| start));
    let mut used = 0;
    for workspace in &launch.bindings[tensors.len()..] {
        starts.push(first + used);
        used += workspace.bytes.next_multiple_of(LINE_BYTES);
    }
    let rest = room.checked_sub(used).ok_or_else(|| {
        Error::Invalid(format!(
            "the program's workspace has {room} bytes, and the kernel's needs {used}"
        ))
    })?;
    launch.workspace(DType::I8, rest / LINE_BYTES, LINE_BYTES)?;
    starts.push(first + used);
    let bindings = starts.into_iter().zip(&launch.bindings).zip(0..);
    Ok(bindings
        .map(|((start, binding), index)| Placed { start, bytes: binding.bytes, index })
        .collect())
}
