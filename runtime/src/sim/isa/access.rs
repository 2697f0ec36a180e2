//! Addresses, and the patterns in which instructions touch the bytes after them.

use std::fmt;

use super::{Atomic, Memory};
use crate::sim::footprint::Footprint;

/// A byte's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub(crate) memory: Memory,
    /// In global memory, which of the launch's allocations. In a buffer, 0 for the core's own; from 1
    /// for the UB of each of the block's vector cores; and 1 for the L1 of its cube core.
    pub(crate) index: u16,
    pub(crate) offset: usize,
}

impl Address {
    /// An offset in one of the core's own buffers.
    #[inline]
    pub const fn new(memory: Memory, offset: usize) -> Self {
        Self { memory, index: 0, offset }
    }

    /// An offset in the UB of one of the block's vector cores, as its cube core names it.
    pub const fn in_partner(lane: u8, offset: usize) -> Self {
        Self { memory: Memory::Ub, index: lane as u16 + 1, offset }
    }

    /// An offset in the L1 of the block's cube core, as its vector cores name it.
    pub const fn in_cube(offset: usize) -> Self {
        Self { memory: Memory::L1, index: 1, offset }
    }

    /// The address so many bytes further on.
    #[must_use]
    #[inline]
    pub const fn plus(self, bytes: usize) -> Self {
        Self { offset: self.offset.saturating_add(bytes), ..self }
    }

    /// The vector core whose UB it is in, unless that is the issuing core.
    #[inline]
    pub(crate) fn partner(self) -> Option<usize> {
        usize::from(self.index).checked_sub(1).filter(|_| self.memory == Memory::Ub)
    }

    /// Whether it is in a buffer of another of the block's cores.
    #[inline]
    pub(crate) fn is_foreign(self) -> bool {
        self.index > 0 && self.memory != Memory::Global
    }

    /// The index in the launch of the core whose buffer it is in, given that of the issuing core and
    /// of its block's cube core, which its vector cores follow.
    #[inline]
    pub(crate) fn owner(self, issuer: usize, cube: usize) -> usize {
        match self.memory {
            _ if !self.is_foreign() => issuer,
            Memory::Ub => cube + usize::from(self.index),
            _ => cube,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { memory, index, offset } = self;
        match self.partner() {
            Some(lane) => write!(f, "UB+{offset} of lane {lane}"),
            None if *memory == Memory::Global => write!(f, "GM{index}+{offset}"),
            None => write!(f, "{memory}+{offset}"),
        }
    }
}

/// A loop of one instruction: how often it runs, and the bytes by which its addresses advance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// The number of instructions.
    pub count: u32,
    /// The step of the target's address.
    pub to: usize,
    /// The step of the source's address.
    pub from: usize,
}

impl Run {
    /// A single instruction.
    pub const ONCE: Self = Self { count: 1, to: 0, from: 0 };

    #[inline(always)]
    pub(super) fn stride(self) -> Stride {
        Stride { count: self.count as usize, to: self.to, from: self.from.cast_signed() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    Read,
    Write,
    /// Reads, then writes.
    Update,
    /// Updates in one step, so that it needs no order among others of its kind.
    Atomic(Atomic),
}

/// `count` places, each `step` bytes after the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub count: usize,
    pub step: usize,
}

impl Axis {
    pub const ONE: Self = Self { count: 1, step: 0 };

    #[inline(always)]
    pub const fn new(count: usize, step: usize) -> Self {
        Self { count, step }
    }

    /// From its first place to its last.
    #[inline(always)]
    fn reach(self) -> usize {
        self.count.saturating_sub(1).saturating_mul(self.step)
    }
}

/// Runs of `bytes` bytes, at every combination of places along three axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub at: Address,
    pub bytes: usize,
    /// The innermost first.
    pub axes: [Axis; 3],
    pub usage: Use,
    /// What the address of each instruction of a run is a multiple of.
    pub alignment: usize,
}

impl Access {
    #[inline(always)]
    pub fn new(at: Address, bytes: usize, usage: Use) -> Self {
        Self { at, bytes, axes: [Axis::ONE; 3], usage, alignment: at.memory.alignment() }
    }

    #[inline(always)]
    pub fn along<const N: usize>(mut self, axes: [Axis; N]) -> Self {
        self.axes[..N].copy_from_slice(&axes);
        self
    }

    #[inline(always)]
    pub fn aligned_to(self, alignment: usize) -> Self {
        Self { alignment, ..self }
    }

    /// The offset after its last byte.
    #[inline(always)]
    pub fn end(&self) -> usize {
        let start = self.at.offset.saturating_add(self.bytes);
        self.axes.iter().fold(start, |end, axis| end.saturating_add(axis.reach()))
    }

    /// Its bytes, with those that it touches again counted again.
    #[inline(always)]
    pub fn total_bytes(&self) -> usize {
        self.axes.iter().fold(self.bytes, |bytes, axis| bytes * axis.count)
    }

    /// Visits the offset of each run, in the instruction's order.
    #[inline(always)]
    pub fn for_each_run(&self, mut visit: impl FnMut(usize)) {
        let [inner, middle, outer] = self.axes;
        for far in (0..outer.count).map(|index| self.at.offset + index * outer.step) {
            for near in (0..middle.count).map(|index| far + index * middle.step) {
                (0..inner.count).for_each(|index| visit(near + index * inner.step));
            }
        }
    }

    /// The same bytes as few footprints: one, unless there are gaps along several axes.
    #[inline]
    pub fn footprints(&self) -> impl Iterator<Item = Footprint> + use<> {
        let (mut axes, mut run) = (self.axes, self.bytes);
        for [low, high] in [[0, 1], [1, 2], [0, 1]] {
            if axes[low].step > axes[high].step {
                axes.swap(low, high);
            }
        }
        let (mut gaps, mut found) = ([Axis::ONE; 3], 0_usize);
        for axis in axes.into_iter().filter(|axis| axis.count > 1) {
            match found.checked_sub(1).map(|last| &mut gaps[last]) {
                None if axis.step <= run => run += axis.reach(),
                Some(last) if axis.step == last.count * last.step => last.count *= axis.count,
                _ => (gaps[found], found) = (axis, found + 1),
            }
        }
        for other in 1..found {
            if gaps[other].count > gaps[0].count {
                gaps.swap(0, other);
            }
        }
        let ([rows, near, far], first) = (gaps, self.at.offset);
        let pitch = if found == 0 { run } else { rows.step };
        (0..far.count).flat_map(move |far_index| {
            (0..near.count).map(move |index| {
                let start = first + far_index * far.step + index * near.step;
                Footprint { start, run, count: rows.count, pitch }
            })
        })
    }
}

/// One axis of a copy: `count` places, and the steps between them in the target and the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stride {
    pub count: usize,
    pub to: usize,
    pub from: isize,
}

impl Stride {
    pub const ONE: Self = Self { count: 1, to: 0, from: 0 };

    #[inline(always)]
    pub const fn new(count: u32, to: usize, from: usize) -> Self {
        Self { count: count as usize, to, from: from.cast_signed() }
    }
}

/// What every plain copy comes down to: runs of bytes, in nested loops with the innermost first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bursts {
    pub to: Address,
    pub from: Address,
    pub bytes: usize,
    pub strides: [Stride; 3],
}

impl Bursts {
    #[inline(always)]
    pub fn source(&self) -> Access {
        let mut from = self.from;
        let axes = self.strides.map(|stride| Axis::new(stride.count, stride.from.unsigned_abs()));
        for (axis, _) in axes.iter().zip(&self.strides).filter(|(_, stride)| stride.from < 0) {
            // An address below zero becomes one that is out of every bound.
            from.offset = from.offset.checked_sub(axis.reach()).unwrap_or(usize::MAX);
        }
        Access::new(from, self.bytes, Use::Read).along(axes)
    }

    #[inline(always)]
    pub fn target(&self, usage: Use) -> Access {
        let axes = self.strides.map(|stride| Axis::new(stride.count, stride.to));
        Access::new(self.to, self.bytes, usage).along(axes)
    }

    /// Visits the offsets in the target and the source of each burst.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize, usize)) {
        let steps = |stride: Stride, (to, from): (usize, usize)| {
            (0..stride.count).map(move |index| {
                (to + index * stride.to, from.wrapping_add_signed(index as isize * stride.from))
            })
        };
        let [inner, middle, outer] = self.strides;
        for far in steps(outer, (self.to.offset, self.from.offset)) {
            for near in steps(middle, far) {
                for (to, from) in steps(inner, near) {
                    visit(to, from);
                }
            }
        }
    }
}
