//! The atomic mode, which copies and the fixpipe share.

use std::fmt;

use super::{Form, Memory, Mnemonic, Number, Use};

/// How a store to global memory combines with what is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Atomic {
    /// It replaces it.
    Off,
    /// It adds to it.
    Add,
    /// It keeps the greater.
    Max,
    /// It keeps the lesser.
    Min,
}

/// The atomic mode that a store runs in, and the type that the mode is set to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accumulate(pub Atomic, pub Number);

impl Accumulate {
    /// A plain store.
    pub const OFF: Self = Self(Atomic::Off, Number::F32);

    /// How an instruction uses its target. The mode only acts on global memory.
    #[inline(always)]
    pub(super) fn usage(self, target: Memory) -> Use {
        if self.0 == Atomic::Off || target != Memory::Global {
            Use::Write
        } else {
            Use::Atomic(self.0)
        }
    }

    #[inline(always)]
    pub(super) fn needs(self, target: Memory, mut visit: impl FnMut(Mnemonic, Form)) {
        let mnemonic = match self.0 {
            _ if target != Memory::Global => return,
            Atomic::Off => return,
            Atomic::Add => Mnemonic::AtomicAdd,
            Atomic::Max => Mnemonic::AtomicMax,
            Atomic::Min => Mnemonic::AtomicMin,
        };
        visit(mnemonic, Form::Type(self.1));
    }
}

impl fmt::Display for Accumulate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0 == Atomic::Off {
            Ok(())
        } else {
            write!(f, ", atomic {:?} in {}", self.0, self.1)
        }
    }
}
