//! The scalar unit's own reads and writes.

use std::fmt;

use catlass_base::isa::Form;
use catlass_base::{Pipe, Soc};

use super::{Access, Address, Declared, Demand, Field, Memory, Mnemonic, Use, rule};

/// The bytes in a line of the cache through which the scalar unit sees global memory.
pub(crate) const SCALAR_LINE: usize = 64;

/// An access by the scalar unit to UB or to global memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// Reads an element, on which the program may then depend.
    Read {
        /// Its address.
        from: Address,
        /// Its size: 1, 2, 4 or 8.
        bytes: u8,
    },
    /// Writes an element. In global memory it stays in the core's cache until that is flushed.
    Write {
        /// Its address.
        to: Address,
        /// Its size: 1, 2, 4 or 8.
        bytes: u8,
        /// Its bits.
        value: u64,
    },
    /// Writes back and forgets the cache's line that holds an address, or else all its lines.
    Flush(Option<Address>),
    /// Reads how many elements the last `GatherMask` kept.
    GatheredCount,
}

impl Scalar {
    pub(crate) fn access(&self) -> Option<Access> {
        let (at, bytes, usage) = match *self {
            Self::Read { from, bytes } => (from, bytes.into(), Use::Read),
            Self::Write { to, bytes, .. } => (to, bytes.into(), Use::Write),
            Self::Flush(_) | Self::GatheredCount => return None,
        };
        Some(Access::new(at, bytes, usage).aligned_to(bytes))
    }
}

impl Declared for Scalar {
    fn name(&self) -> &'static str {
        match self {
            Self::Read { .. } => "GetValue",
            Self::Write { .. } => "SetValue",
            Self::Flush(_) => "DataCacheCleanAndInvalid",
            Self::GatheredCount => "GetGatherMaskRemainCount",
        }
    }

    fn pipe(&self, _: &Soc) -> Pipe {
        Pipe::Scalar
    }

    fn count(&self) -> u32 {
        1
    }

    fn is_empty(&self) -> bool {
        false
    }

    fn needs(&self, _: &Soc, _: impl FnMut(Mnemonic, Form)) {}

    fn fields(&self, _: impl FnMut(Field)) {}

    fn rules(&self, _: &Soc) -> Result<(), String> {
        if let Some(Access { at, bytes, .. }) = self.access() {
            rule!([1, 2, 4, 8].contains(&bytes), "a scalar has 1, 2, 4 or 8 bytes, not {bytes}");
            rule!(
                matches!(at.memory, Memory::Global | Memory::Ub),
                "the scalar unit reaches UB and global memory, not {}",
                at.memory
            );
        }
        Ok(())
    }

    fn accesses(&self, visit: impl FnMut(Access)) {
        self.access().into_iter().for_each(visit);
    }

    fn demand(&self) -> Demand {
        Demand::Step
    }

    fn modes(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Read { bytes, .. } => write!(f, ", {bytes} B"),
            Self::Write { bytes, value, .. } => write!(f, ", {bytes} B, {value:#x}"),
            Self::Flush(Some(line)) => write!(f, " {line}"),
            Self::Flush(None) | Self::GatheredCount => Ok(()),
        }
    }
}
