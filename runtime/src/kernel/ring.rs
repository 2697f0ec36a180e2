//! A kernel's map of its buffers: slots, and rings of slots that own their flags.

use catlass_base::space::round_up;
use catlass_base::{DType, HazardKind, Layout, Pipe, Space};

use super::{Core, Launch, Local};
use crate::sim::isa::{EVENT_IDS, Flag, Memory};
use crate::sim::names::NamedSlots;
use crate::sim::view::{Flaw, saturate};

/// Equal places for a matrix, one after another in one of a core's buffers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slots {
    first: Local,
    slot_bytes: usize,
    stages: usize,
}

impl Slots {
    /// One slot at address 0, for a matrix of up to `rows` × `cols`.
    pub const fn new(space: Space, layout: Layout, dtype: DType, rows: usize, cols: usize) -> Self {
        let slot_bytes = round_up(layout.bytes(space, dtype, rows, cols), space.alignment());
        Self { first: Local::at(space, layout, dtype, 0), slot_bytes, stages: 1 }
    }

    /// The same slots, starting at a byte address.
    #[must_use]
    pub const fn at(mut self, address: usize) -> Self {
        self.first = Local::at(self.first.space, self.first.layout, self.first.dtype, address);
        self
    }

    /// This many slots.
    #[must_use]
    pub const fn times(mut self, stages: usize) -> Self {
        self.stages = stages;
        self
    }

    /// The address after the last slot.
    pub const fn end(self) -> usize {
        self.address(self.stages)
    }

    /// A `rows` × `cols` matrix at the start of a slot.
    pub const fn slot(self, index: usize, rows: usize, cols: usize) -> Local {
        let Local { space, layout, dtype, .. } = self.first;
        let mut matrix = Local::at(space, layout, dtype, self.address(index)).dense(rows, cols);
        matrix.slot = index as u8;
        matrix.room = saturate(self.address(index.saturating_add(1)));
        if index >= self.stages || layout.bytes(space, dtype, rows, cols) > self.slot_bytes {
            matrix.flaw = Some(Flaw::Outside);
        }
        matrix
    }

    fn named(self, name: &str, filled: Option<Flag>) -> NamedSlots {
        let (Self { first, slot_bytes, stages }, name) = (self, name.to_owned());
        let (memory, offset) = (Memory::of(first.space), first.offset as usize);
        NamedSlots { name, memory, offset, slot_bytes, stages, filled }
    }

    const fn address(self, index: usize) -> usize {
        self.slot_bytes.saturating_mul(index).saturating_add(self.first.offset as usize)
    }
}

/// Slots that one pipe fills and another empties, in turn.
///
/// Each slot has two flags with one event id: "filled" from the producer to the consumer, and
/// "free" the other way. The producer calls [`acquire`](Core::acquire) and
/// [`publish`](Core::publish), the consumer [`take`](Core::take) and [`release`](Core::release),
/// all between [`open`](Core::open) and [`close`](Core::close).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ring {
    slots: Slots,
    /// The first slot's "filled" flag.
    first: Flag,
}

impl Ring {
    /// A ring whose slots take the event ids from `first_event` on.
    pub const fn new(slots: Slots, producer: Pipe, consumer: Pipe, first_event: usize) -> Self {
        Self { slots, first: Flag::new(producer, consumer, first_event) }
    }

    /// The number of slots.
    pub const fn stages(self) -> usize {
        self.slots.stages
    }

    /// The address after the last slot.
    pub const fn end(self) -> usize {
        self.slots.end()
    }

    /// A matrix in a slot, without waiting for it.
    pub const fn slot(self, index: usize, rows: usize, cols: usize) -> Local {
        Local { filled: Some(self.filled(index)), ..self.slots.slot(index, rows, cols) }
    }

    const fn filled(self, slot: usize) -> Flag {
        Flag::new(self.first.from, self.first.to, slot.saturating_add(self.first.id as usize))
    }
}

/// The kernel's own names, which hazards then use.
impl Launch {
    /// Names slots.
    pub fn name_slots(&mut self, name: &str, slots: Slots) {
        self.names.slots.push(slots.named(name, None));
    }

    /// Names a ring, and with it its flags.
    pub fn name_ring(&mut self, name: &str, ring: Ring) {
        self.names.slots.push(ring.slots.named(name, Some(ring.first)));
    }

    /// Names a cross-core counter.
    pub fn name_signal(&mut self, name: &str, id: usize) {
        self.names.signals.push((id, name.to_owned()));
    }
}

/// Where each open ring's producer and consumer are. It lives in the core, so that a kernel needs
/// no mutable state of its own.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Cursors(pub Vec<Cursor>);

#[derive(Clone, Copy)]
pub(super) struct Cursor {
    ring: Flag,
    /// The number of its slots.
    slots: usize,
    acquires: usize,
    takes: usize,
    /// The matrix that each slot was last acquired with.
    matrices: [Local; EVENT_IDS],
}

impl PartialEq for Cursor {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let place = |it: &Self| (it.ring, it.slots, it.acquires, it.takes);
        place(self) == place(other) && self.matrices[..self.slots] == other.matrices[..self.slots]
    }
}

/// Gives the slot that a cursor is at, and moves it on.
fn step(cursor: &mut usize, stages: usize) -> usize {
    let next = if *cursor + 1 >= stages { 0 } else { *cursor + 1 };
    std::mem::replace(cursor, next)
}

/// Rings.
impl Core<'_> {
    /// Marks every slot free.
    #[track_caller]
    pub fn open(&mut self, ring: Ring) {
        for slot in 0..ring.stages() {
            self.set_flag(ring.filled(slot).reversed());
        }
        let matrices = std::array::from_fn(|slot| ring.slot(slot, 0, 0));
        let cursor = Cursor {
            ring: ring.first,
            slots: ring.stages().min(EVENT_IDS),
            acquires: 0,
            takes: 0,
            matrices,
        };
        self.state.cursors.0.push(cursor);
    }

    /// Waits for every slot to be free again, so that no flag is left set for the next kernel.
    #[track_caller]
    pub fn close(&mut self, ring: Ring) {
        for slot in 0..ring.stages() {
            self.wait_flag(ring.filled(slot).reversed());
        }
        self.state.cursors.0.retain(|cursor| cursor.ring != ring.first);
    }

    /// Makes the producer wait until the next slot is free, and gives a matrix in it.
    #[track_caller]
    pub fn acquire(&mut self, ring: Ring, rows: usize, cols: usize) -> Local {
        let cursor = self.cursor(ring);
        let slot = step(&mut cursor.acquires, ring.stages());
        let known = &mut cursor.matrices[slot % EVENT_IDS];
        if [known.rows(), known.cols()] != [rows, cols] {
            *known = ring.slot(slot, rows, cols);
        }
        let matrix = *known;
        self.wait_flag(ring.filled(slot).reversed());
        matrix
    }

    /// Marks an acquired slot filled, once the producer has finished its earlier work.
    #[track_caller]
    pub fn publish(&mut self, slot: Local) {
        let filled = self.flag_of(slot);
        self.set_flag(filled);
    }

    /// Makes the consumer wait until the next slot is filled, and gives the matrix that was
    /// acquired in it.
    #[track_caller]
    pub fn take(&mut self, ring: Ring) -> Local {
        let cursor = self.cursor(ring);
        let slot = step(&mut cursor.takes, ring.stages());
        let matrix = cursor.matrices[slot % EVENT_IDS];
        self.wait_flag(ring.filled(slot));
        matrix
    }

    /// The matrix that the consumer took last, for one that uses a slot in several steps.
    #[track_caller]
    pub fn held(&mut self, ring: Ring) -> Local {
        let cursor = self.cursor(ring);
        cursor.matrices
            [cursor.takes.checked_sub(1).unwrap_or(ring.stages().saturating_sub(1)) % EVENT_IDS]
    }

    /// Marks a taken slot free, once the consumer has finished its earlier work.
    #[track_caller]
    pub fn release(&mut self, slot: Local) {
        let filled = self.flag_of(slot);
        self.set_flag(filled.reversed());
    }

    #[track_caller]
    #[inline(always)]
    fn cursor(&mut self, ring: Ring) -> &mut Cursor {
        match self.state.cursors.0.iter().position(|cursor| cursor.ring == ring.first) {
            Some(index) => &mut self.state.cursors.0[index],
            None => {
                let slots = ring.slots.first;
                let name = self.launch.names.slots.iter().find(|it| {
                    (it.memory, it.offset, it.filled)
                        == (Memory::of(slots.space), slots.offset as usize, Some(ring.first))
                });
                let name =
                    name.map_or("the ring".to_owned(), |it| format!("the ring `{}`", it.name));
                self.issuer.abort(HazardKind::Deadlock, format!("{name} is not open"), self.site())
            }
        }
    }

    #[track_caller]
    #[inline(always)]
    fn flag_of(&mut self, slot: Local) -> Flag {
        let site = self.site();
        slot.filled.unwrap_or_else(|| {
            self.issuer.abort(HazardKind::IllegalField, "the matrix is not in a ring".into(), site)
        })
    }
}
