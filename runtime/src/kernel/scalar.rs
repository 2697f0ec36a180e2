//! The scalar unit's reads and writes of single elements.

use catlass_base::DType;
use catlass_base::HazardKind::{Aborted, IllegalField};

use super::core::require;
use super::{Core, Global, Local};
use crate::sim::isa::{Address, Number, Rounding, Scalar};
use crate::sim::values::number;

/// The scalar unit, on a matrix of one element in UB or in global memory.
///
/// The scalar unit is a pipe like any other: flags to and from [`Pipe::Scalar`](super::Pipe::Scalar)
/// order its accesses against other pipes'. It sees global memory through a cache of 64-byte lines that
/// nothing keeps coherent. So flush before reading what was written since the line was last read, flush
/// after writing what anything else will read, and never let two cores write to one line.
///
/// A program that reads may depend on the value. Only a device with values can then time its launch.
impl Core<'_> {
    /// Reads an element of UB.
    #[track_caller]
    pub fn read(&mut self, from: Local) -> f32 {
        self.read_element(Element::Local(from)) as f32
    }

    /// Reads an element of UB as a position or a count, without rounding it to `f32`.
    #[track_caller]
    pub fn read_index(&mut self, from: Local) -> usize {
        let value = self.read_element(Element::Local(from));
        self.as_index(value)
    }

    /// Writes an element of UB, rounded to its type.
    #[track_caller]
    pub fn write(&mut self, to: Local, value: f32) {
        self.write_element(Element::Local(to), value);
    }

    /// Reads an element of global memory.
    #[track_caller]
    pub fn read_global(&mut self, from: Global) -> f32 {
        self.read_element(Element::Global(from)) as f32
    }

    /// Reads an element of global memory as a position or a count, without rounding it to `f32`.
    #[track_caller]
    pub fn read_global_index(&mut self, from: Global) -> usize {
        let value = self.read_element(Element::Global(from));
        self.as_index(value)
    }

    /// Writes an element of global memory, rounded to its type.
    #[track_caller]
    pub fn write_global(&mut self, to: Global, value: f32) {
        self.write_element(Element::Global(to), value);
    }

    /// Writes the scalar unit's cache back to global memory, and empties it. So does the end of a launch.
    #[track_caller]
    pub fn flush_scalar_cache(&mut self) {
        self.ask(Scalar::Flush(None));
    }

    #[track_caller]
    fn read_element(&mut self, element: Element) -> f64 {
        self.begin("read");
        let (from, dtype) = self.admit_element(element, false);
        number::decode(
            Number::of(dtype),
            self.ask(Scalar::Read { from, bytes: dtype.bytes(1) as u8 }),
        )
    }

    #[track_caller]
    fn write_element(&mut self, element: Element, value: f32) {
        self.begin("write");
        let (to, dtype) = self.admit_element(element, true);
        let value = number::encode(Number::of(dtype), value.into(), Rounding::Rint, false);
        self.ask(Scalar::Write { to, bytes: dtype.bytes(1) as u8, value });
    }

    fn admit_element(&mut self, element: Element, writes: bool) -> (Address, DType) {
        let (address, dtype, shape) = match element {
            Element::Local(local) => {
                self.admit(local);
                (local.address(), local.dtype, [local.rows, local.cols])
            }
            Element::Global(global) => {
                self.admit_global(global, writes);
                (global.address(), global.dtype, [global.rows, global.cols])
            }
        };
        require!(
            self,
            shape == [1, 1],
            IllegalField,
            "a scalar is 1×1, not {}×{}",
            shape[0],
            shape[1]
        );
        require!(
            self,
            ![DType::I4, DType::F4e2m1, DType::E8m0].contains(&dtype),
            IllegalField,
            "the scalar unit takes whole bytes, not i4"
        );
        (address, dtype)
    }

    fn as_index(&mut self, value: f64) -> usize {
        require!(
            self,
            value as usize as f64 == value,
            Aborted,
            "it reads {value}, which is not an index"
        );
        value as usize
    }
}

#[derive(Clone, Copy)]
enum Element {
    Local(Local),
    Global(Global),
}
