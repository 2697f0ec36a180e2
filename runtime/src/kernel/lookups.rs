//! What a core's scalar unit can look up. None of it issues an instruction.

use catlass_base::space::BLOCK;
use catlass_base::{HazardKind, Order};

use super::{Core, Global, Indices};
use crate::sim::view::{Flaw, saturate};

const MAX_NOTES: usize = 1 << 22;
pub(super) const BOOKMARKS: usize = 16;

/// Stacks of matrices, index tensors, and the core's own notes and bookmarks.
impl Core<'_> {
    /// The number of matrices in the stack that starts with `first`; 1 if one stands for all.
    pub fn matrices(&self, first: Global) -> usize {
        self.launch.matrices(first)
    }

    /// One matrix of a stack, counted with the last axis fastest. A tensor with a single matrix
    /// gives that matrix for any index.
    pub fn matrix(&self, first: Global, mut index: usize) -> Global {
        if first.stack == 0 {
            return first;
        }
        let mut matrix = Global { stack: 0, ..first };
        if index >= self.matrices(first) {
            return Global { flaw: Some(Flaw::Outside), ..matrix };
        }
        for [extent, stride] in self.launch.stack_of(first).iter().rev() {
            matrix.offset += index % extent * stride;
            index /= extent;
        }
        matrix
    }

    /// A stack of dense zN matrices as one matrix, with the bytes of each as a column. This turns
    /// filters into the B that the patches of an image are multiplied by.
    pub fn as_columns(&self, first: Global) -> Global {
        let bytes = first.footprint();
        let rows = bytes.bytes() / BLOCK * first.dtype.per_block();
        let (cols, stride) = match self.launch.stack_of(first) {
            [] => (1, Some(bytes.bytes())),
            &[[extent, stride]] => (extent, Some(stride)),
            _ => (0, None),
        };
        let stride = stride.filter(|_| first.order == Order::Zn && bytes.is_contiguous());
        Global {
            pitch: stride.unwrap_or(0) * 8 / first.dtype.bits(),
            rows: saturate(rows),
            cols: saturate(cols),
            stack: 0,
            order: Order::ColMajor,
            flaw: first.flaw.or(stride.is_none().then_some(Flaw::InsideFractal)),
            ..first
        }
    }

    /// One entry of an index tensor.
    #[track_caller]
    pub fn index(&mut self, list: Indices, at: usize) -> usize {
        let list = self.launch.lists.get(list.0);
        let entry =
            list.map_or_else(|| Err("there is no index tensor".into()), |list| list.get(at));
        self.found(entry.as_ref().ok().copied(), || entry.unwrap_err())
    }

    /// Appends a number to this core's notes, which start empty.
    #[track_caller]
    pub fn note(&mut self, number: usize) {
        let room = MAX_NOTES.checked_sub(self.notes.len() + 1);
        self.found(room, || format!("a core may take {MAX_NOTES} notes"));
        self.notes.push(number);
    }

    /// The number of notes.
    pub fn notes(&self) -> usize {
        self.notes.len()
    }

    /// Reads back a value that [`Self::note`] stored.
    #[track_caller]
    pub fn recall(&mut self, at: usize) -> usize {
        self.found(self.notes.get(at).copied(), || format!("there is no note {at}"))
    }

    /// One of this core's 16 bookmarks: numbers that last from call to call, and start as zero.
    #[track_caller]
    pub fn bookmark(&mut self, which: usize) -> usize {
        self.found(self.bookmarks.get(which).copied(), || {
            format!("a core has {BOOKMARKS} bookmarks, and no number {which}")
        })
    }

    /// Changes a [bookmark](Self::bookmark).
    #[track_caller]
    pub fn set_bookmark(&mut self, which: usize, number: usize) {
        self.bookmark(which);
        self.bookmarks[which] = number;
    }

    #[track_caller]
    fn found(&mut self, number: Option<usize>, problem: impl FnOnce() -> String) -> usize {
        let site = self.site();
        number.unwrap_or_else(|| self.issuer.abort(HazardKind::OutOfBounds, problem(), site))
    }
}
