//! The steps of a tiling that are no launches: transfers between devices, and work that overlaps.

use catlass_base::{DType, Error, Result};

use super::{Operand, Tiling};
use crate::sim::joint::Action;

/// The end of some steps that run beside the others.
#[derive(Clone, Debug)]
pub struct Fork(Vec<usize>);

/// Each step follows the one before it, unless a fork says otherwise. Copy engines carry these out, so
/// they overlap launches. They take dense tensors, and skip empty ones.
impl Tiling {
    /// Appends steps that follow all earlier steps, and that no later one waits for until it
    /// [joins](Self::join) them. The operator ends when all its steps have.
    pub fn fork(&mut self, steps: impl FnOnce(&mut Self) -> Result<()>) -> Result<Fork> {
        let before = self.front.clone();
        steps(self)?;
        Ok(Fork(std::mem::replace(&mut self.front, before)))
    }

    /// Makes the steps from here on follow a fork's too.
    pub fn join(&mut self, fork: &Fork) {
        self.front.extend(&fork.0);
        self.front.sort_unstable();
        self.front.dedup();
    }

    /// Sends a tensor to another device, along the shortest path. It lands where that device's matching
    /// [`receive`](Self::receive) says, and does not wait for the device to get there. So a step of the
    /// peer's that uses those bytes, and that nothing orders before this one, is a race.
    #[track_caller]
    pub fn send(&mut self, peer: usize, from: &Operand) -> Result<()> {
        self.check_peer(peer)?;
        self.transfer(from, Action::Send { peer, from: from.clone() })
    }

    /// Waits until another device's next send to this one has landed in `to`.
    #[track_caller]
    pub fn receive(&mut self, peer: usize, to: &Operand) -> Result<()> {
        self.check_peer(peer)?;
        self.transfer(to, Action::Receive { peer, to: to.clone() })
    }

    /// Copies within the device.
    #[track_caller]
    pub fn copy(&mut self, to: &Operand, from: &Operand) -> Result<()> {
        check_alike(to, from)?;
        self.transfer(to, Action::Copy { to: to.clone(), from: from.clone(), adds: false })
    }

    /// Adds `from` to `to`, and rounds the sum to their type: `f32`, `f16`, `bf16` or `i32`.
    #[track_caller]
    pub fn add(&mut self, to: &Operand, from: &Operand) -> Result<()> {
        check_alike(to, from)?;
        if !matches!(to.dtype(), DType::F32 | DType::F16 | DType::Bf16 | DType::I32) {
            return Err(Error::Invalid(format!("a copy engine adds no {}", to.dtype())));
        }
        self.transfer(to, Action::Copy { to: to.clone(), from: from.clone(), adds: true })
    }

    fn check_peer(&self, peer: usize) -> Result<()> {
        match self.rank().topology().shortest_path(self.rank().index(), peer)?.links.len() {
            0 => Err(Error::Invalid(format!("device {peer} is its own peer"))),
            _ => Ok(()),
        }
    }

    #[track_caller]
    fn transfer(&mut self, operand: &Operand, action: super::tiling::Planned) -> Result<()> {
        check_alike(operand, operand)?;
        if operand.desc().elements() > 0 {
            self.push(action);
        }
        Ok(())
    }
}

fn check_alike(to: &Operand, from: &Operand) -> Result<()> {
    let [to, from] = [to.desc(), from.desc()];
    if let Some(odd) = [to, from].into_iter().find(|desc| !(desc.is_dense() && desc.is_plain())) {
        return Err(Error::Invalid(format!(
            "a copy engine takes dense tensors of whole bytes, not {odd}"
        )));
    }
    let fits = (to.dtype(), to.elements()) == (from.dtype(), from.elements());
    fits.then_some(()).ok_or_else(|| Error::Invalid(format!("{from} does not fit {to}")))
}
