//! The instructions that bring microscaling scales to the cube: the transposing copy to L1, and the load to L0.

use std::fmt;

use catlass_base::space::BLOCK;
use catlass_base::{Pipe, Soc};

use super::{
    Access, Address, Axis, Bursts, Declared, Demand, Field, Form, Mnemonic, Number, Stride, U8,
    U12, U16, Use, fields, rule,
};

/// Copies column-major matrices from global memory to L1, as zN. The rest of a last strip becomes zeros.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dn2Nz {
    /// The target in L1.
    pub to: Address,
    /// The source in global memory.
    pub from: Address,
    /// The type of the elements.
    pub number: Number,
    /// The number of matrices.
    pub dn_num: u32,
    /// The rows of each, which are contiguous in the source.
    pub n_value: u32,
    /// The columns of each.
    pub d_value: u32,
    /// The elements from one matrix of the source to the next.
    pub src_dn_matrix_stride: u32,
    /// The elements from one column of the source to the next.
    pub src_d_value: u32,
    /// The blocks from one strip of the target to the next.
    pub dst_nz_c0_stride: u32,
    /// The blocks from one row of the target to the next.
    pub dst_nz_n_stride: u32,
    /// The elements from one matrix of the target to the next.
    pub dst_nz_matrix_stride: u32,
}

impl Dn2Nz {
    fn bytes(&self, elements: u32) -> usize {
        self.number.bytes(elements as usize)
    }

    pub(crate) fn target(&self) -> Access {
        Access::new(self.to, BLOCK, Use::Write).along([
            Axis::new(self.n_value as usize, self.dst_nz_n_stride as usize * BLOCK),
            Axis::new(self.dn_num as usize, self.bytes(self.dst_nz_matrix_stride)),
            Axis::new(
                self.bytes(self.d_value).div_ceil(BLOCK),
                self.dst_nz_c0_stride as usize * BLOCK,
            ),
        ])
    }

    /// Visits the offsets of each element in the target and in the source.
    pub(crate) fn for_each_element(&self, mut visit: impl FnMut(usize, usize)) {
        let (size, [rows, matrices, strips]) = (self.bytes(1), self.target().axes);
        for matrix in 0..matrices.count {
            for col in 0..self.d_value as usize {
                let within = col * size / BLOCK * strips.step + col * size % BLOCK;
                let to = self.to.offset + matrix * matrices.step + within;
                let from = self.from.offset
                    + matrix * self.bytes(self.src_dn_matrix_stride)
                    + col * self.bytes(self.src_d_value);
                (0..rows.count).for_each(|row| visit(to + row * rows.step, from + row * size));
            }
        }
    }
}

impl Declared for Dn2Nz {
    fn name(&self) -> &'static str {
        "Dn2Nz"
    }

    fn pipe(&self, _: &Soc) -> Pipe {
        Pipe::Mte2
    }

    fn count(&self) -> u32 {
        1
    }

    fn is_empty(&self) -> bool {
        [self.dn_num, self.n_value, self.d_value].contains(&0)
    }

    fn needs(&self, _: &Soc, mut visit: impl FnMut(Mnemonic, Form)) {
        visit(Mnemonic::Dn2Nz, Form::Path(self.from.memory, self.to.memory));
    }

    fn fields(&self, mut visit: impl FnMut(Field)) {
        const MOST: u32 = 16384;
        fields! { visit;
            "dnNum": self.dn_num, 0..=U12;
            "nValue": self.n_value, 0..=MOST;
            "dValue": self.d_value, 0..=(1 << 21) - 1;
            "srcDnMatrixStride": self.src_dn_matrix_stride, 0..=u32::MAX;
            "srcDValue": self.src_d_value, 1..=u32::MAX;
            "dstNzC0Stride": self.dst_nz_c0_stride, 1..=MOST;
            "dstNzNStride": self.dst_nz_n_stride, 1..=MOST;
            "dstNzMatrixStride": self.dst_nz_matrix_stride, 0..=MOST;
        }
    }

    fn rules(&self, _: &Soc) -> Result<(), String> {
        rule!((8..=32).contains(&self.number.bits()), "it has no {}", self.number);
        Ok(())
    }

    fn accesses(&self, mut visit: impl FnMut(Access)) {
        visit(Access::new(self.from, self.bytes(self.n_value), Use::Read).along([
            Axis::new(self.d_value as usize, self.bytes(self.src_d_value)),
            Axis::new(self.dn_num as usize, self.bytes(self.src_dn_matrix_stride)),
        ]));
        visit(self.target());
    }

    fn demand(&self) -> Demand {
        Demand::Transfer { by_rows: true }
    }

    fn modes(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ", {}", self.number)
    }
}

/// Loads scales from L1 to L0A_MX or L0B_MX. A block has two scales for each of 16 lines of the operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LoadDataMx {
    /// The target.
    pub to: Address,
    /// The source in L1.
    pub from: Address,
    /// The first band of 16 lines in the source.
    pub x_start_position: u32,
    /// The first block of each band.
    pub y_start_position: u32,
    /// The number of bands.
    pub x_step: u32,
    /// The blocks in each.
    pub y_step: u32,
    /// The blocks from one band of the source to the next.
    pub src_stride: u32,
    /// The same in the target.
    pub dst_stride: u32,
}

impl LoadDataMx {
    pub(crate) fn bursts(&self) -> Bursts {
        let [to, from, first, bytes] =
            [self.dst_stride, self.src_stride, self.y_start_position, self.y_step]
                .map(|blocks| blocks as usize * BLOCK);
        let strides = [Stride::new(self.x_step, to, from), Stride::ONE, Stride::ONE];
        Bursts {
            to: self.to,
            from: self.from.plus(self.x_start_position as usize * from + first),
            bytes,
            strides,
        }
    }
}

impl Declared for LoadDataMx {
    fn name(&self) -> &'static str {
        "LoadDataMx"
    }

    fn pipe(&self, _: &Soc) -> Pipe {
        Pipe::Mte1
    }

    fn count(&self) -> u32 {
        1
    }

    fn is_empty(&self) -> bool {
        self.x_step == 0 || self.y_step == 0
    }

    fn needs(&self, _: &Soc, mut visit: impl FnMut(Mnemonic, Form)) {
        visit(Mnemonic::LoadDataMx, Form::Path(self.from.memory, self.to.memory));
    }

    fn fields(&self, mut visit: impl FnMut(Field)) {
        fields! { visit;
            "xStartPosition": self.x_start_position, 0..=U16;
            "yStartPosition": self.y_start_position, 0..=U16;
            "xStep": self.x_step, 0..=U8;
            "yStep": self.y_step, 0..=U8;
            "srcStride": self.src_stride, 0..=U16;
            "dstStride": self.dst_stride, 0..=U16;
        }
    }

    fn rules(&self, _: &Soc) -> Result<(), String> {
        Ok(())
    }

    fn accesses(&self, mut visit: impl FnMut(Access)) {
        visit(self.bursts().source());
        visit(self.bursts().target(Use::Write));
    }

    fn demand(&self) -> Demand {
        let bytes = self.x_step as usize * self.y_step as usize * BLOCK;
        Demand::Bytes { into: self.to.memory, bytes, slowdown: 1.0 }
    }

    fn modes(&self, _: &mut fmt::Formatter) -> fmt::Result {
        Ok(())
    }
}
