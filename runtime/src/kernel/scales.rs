//! The way of microscaling scales to the cube.
//!
//! Two neighbours along k move as one 16-bit element. In L1 they are a zN matrix with a row for each pair, and a
//! column for each line of the operand: each row of A, or each column of B.

use catlass_base::HazardKind::{IllegalField, IllegalPath, Misaligned};
use catlass_base::space::{BLOCK, MX_ADDRESS_RATIO, MX_DEPTH};
use catlass_base::{DType, FRACTAL, Layout, Space};

use super::core::require;
use super::{Core, Global, Local};
use crate::sim::isa::{Address, Dn2Nz, LoadDataMx, Memory, Number};
use crate::sim::view::saturate;

/// Microscaling.
impl Core<'_> {
    /// From now on, `mmad` and `mmad_onto` multiply each 32 elements along k by their scale.
    pub fn set_microscaling(&mut self, microscales: bool) {
        self.state.microscales = microscales;
    }

    /// MTE2: e8m0 scales to L1. Each line of `from` has those of one line of the operand, in whole pairs.
    #[track_caller]
    pub fn copy_scales(&mut self, to: Local, from: Global) {
        self.begin("copy_scales");
        self.admit_global(from, false);
        let (has_elements, [lines, length]) = (self.admit_pairs(to), from.lines_and_length());
        self.require_type(DType::E8m0, from.dtype);
        require!(
            self,
            !from.order.is_blocked(),
            IllegalField,
            "scales are not stored as {}",
            from.order
        );
        let pitch = if lines > 1 { from.pitch } else { length };
        let is_paired = (length | pitch | from.footprint().start).is_multiple_of(2);
        require!(self, is_paired, Misaligned, "each line of scales starts and ends on a pair");
        self.require_shape(to, saturate(length / 2), saturate(lines));
        if has_elements {
            self.emit(Dn2Nz {
                to: to.address(),
                from: from.address(),
                number: Number::F16,
                dn_num: 1,
                n_value: to.rows,
                d_value: to.cols,
                src_dn_matrix_stride: 0,
                src_d_value: saturate(pitch / 2),
                dst_nz_c0_stride: to.pitch / BLOCK as u32,
                dst_nz_n_stride: 1,
                dst_nz_matrix_stride: 0,
            });
        }
    }

    /// MTE1: the scales of a matrix in L0A or L0B, from L1 to the place in L0A_MX or L0B_MX that goes with it.
    #[track_caller]
    pub fn load_scales(&mut self, operand: Local, from: Local) {
        self.begin("load_scales");
        let has_elements = self.admit(operand) & self.admit_pairs(from);
        let (memory, lines, depth) = match operand.space {
            Space::L0a => (Memory::L0aMx, operand.rows, operand.cols()),
            Space::L0b => (Memory::L0bMx, operand.cols, operand.rows()),
            space => self.refuse(IllegalPath, format!("nothing in {space} has scales")),
        };
        self.require_shape(from, saturate(depth.div_ceil(MX_DEPTH)), lines);
        if has_elements {
            self.emit(LoadDataMx {
                to: Address::new(memory, operand.offset as usize / MX_ADDRESS_RATIO),
                from: from.address(),
                x_start_position: 0,
                y_start_position: 0,
                x_step: lines.div_ceil(FRACTAL as u32),
                y_step: from.rows,
                src_stride: from.pitch / BLOCK as u32,
                dst_stride: from.rows,
            });
        }
    }

    fn admit_pairs(&mut self, pairs: Local) -> bool {
        let is_right =
            (pairs.space, pairs.layout, pairs.dtype.bits()) == (Space::L1, Layout::Zn, 16);
        require!(
            self,
            is_right,
            IllegalField,
            "pairs of scales are a zN matrix of 16-bit elements in L1"
        );
        self.admit(pairs)
    }
}
