//! The vector unit's transposition of sixteen blocks.

use std::fmt;

use catlass_base::isa::Form;
use catlass_base::space::BLOCK;
use catlass_base::{FRACTAL, Pipe, Soc};

use super::{
    Access, Address, Axis, Bursts, Declared, Demand, Field, Memory, Mnemonic, Number, Stride, U8,
    U16, Use, fields, rule, switches,
};

/// `TransDataTo5HD`: element `i` of each of sixteen blocks becomes line `i` of the target.
///
/// With 16 bits, a line is one block of the target's list, and with 32 bits two. With 8 bits, it takes
/// half of each source block, and a line is half of a block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transpose {
    /// The offsets in UB of the target's blocks.
    pub to: [u32; FRACTAL],
    /// The offsets in UB of the source's blocks.
    pub from: [u32; FRACTAL],
    /// The elements' type.
    pub number: Number,
    /// With 8 bits, whether it writes the upper halves.
    pub dst_high_half: bool,
    /// With 8 bits, whether it reads the upper halves.
    pub src_high_half: bool,
    /// The number of repeats.
    pub repeat_times: u32,
    /// The blocks by which a repeat advances the target's addresses.
    pub dst_rep_stride: u32,
    /// The blocks by which a repeat advances the source's addresses.
    pub src_rep_stride: u32,
    /// How many instructions it stands for.
    pub count: u32,
    /// The bytes by which each advances the target's addresses, and the source's.
    pub steps: [u32; 2],
}

impl Transpose {
    /// How far each repeat lies from the lists' addresses, and the bytes that it takes of a block.
    #[inline]
    pub(crate) fn repeats(&self) -> Bursts {
        let [to, from] = [self.dst_rep_stride, self.src_rep_stride].map(|it| it as usize * BLOCK);
        let run = Stride::new(self.count, self.steps[0] as usize, self.steps[1] as usize);
        let strides = [Stride::new(self.repeat_times, to, from), run, Stride::ONE];
        let bytes = if self.number.bits() == 8 { BLOCK / 2 } else { BLOCK };
        let half = |is_high: bool| Address::new(Memory::Ub, usize::from(is_high) * (BLOCK - bytes));
        Bursts { to: half(self.dst_high_half), from: half(self.src_high_half), bytes, strides }
    }
}

/// Visits a list's blocks, joining those that lie at equal steps.
fn visit_list(list: &[u32], first: Access, visit: &mut impl FnMut(Access)) {
    let mut rest = list;
    while let [start, others @ ..] = rest {
        let step = others.first().and_then(|next| next.checked_sub(*start));
        let follows = |pair: &&[u32]| step.is_some() && pair[1].checked_sub(pair[0]) == step;
        let count = 1 + rest.windows(2).take_while(follows).count();
        let mut blocks = Access { at: first.at.plus(*start as usize), ..first };
        blocks.axes[2] = Axis::new(count, step.unwrap_or(0) as usize);
        visit(blocks.aligned_to(first.bytes));
        rest = &rest[count..];
    }
}

impl Declared for Transpose {
    fn name(&self) -> &'static str {
        Mnemonic::TransDataTo5HD.word()
    }

    fn pipe(&self, _: &Soc) -> Pipe {
        Pipe::Vector
    }

    fn count(&self) -> u32 {
        self.count
    }

    fn is_empty(&self) -> bool {
        self.repeat_times == 0 || self.count == 0
    }

    fn needs(&self, _: &Soc, mut visit: impl FnMut(Mnemonic, Form)) {
        visit(Mnemonic::TransDataTo5HD, Form::Type(self.number));
    }

    fn fields(&self, mut visit: impl FnMut(Field)) {
        fields! { visit;
            "repeatTimes": self.repeat_times, 0..=U8;
            "dstRepStride": self.dst_rep_stride, 0..=U16;
            "srcRepStride": self.src_rep_stride, 0..=U16;
        }
    }

    fn rules(&self, _: &Soc) -> Result<(), String> {
        rule!([8, 16, 32].contains(&self.number.bits()), "it does not transpose {}", self.number);
        let all = self.to.iter().chain(&self.from).chain(&self.steps).fold(0, |all, it| all | it);
        rule!((all as usize).is_multiple_of(BLOCK), "its addresses are multiples of {BLOCK}");
        // The chip would add the strides to the addresses of a single repeat.
        let has_strides = self.dst_rep_stride + self.src_rep_stride > 0;
        rule!(self.repeat_times > 1 || !has_strides, "with one repeat, both strides are 0");
        Ok(())
    }

    fn accesses(&self, mut visit: impl FnMut(Access)) {
        let repeats = self.repeats();
        visit_list(&self.from, repeats.source(), &mut visit);
        visit_list(&self.to, repeats.target(Use::Write), &mut visit);
    }

    fn demand(&self) -> Demand {
        let repeats = self.repeat_times as usize * self.count as usize;
        Demand::SlowRepeats { repeats, lanes: FRACTAL * self.number.per_block().min(FRACTAL) }
    }

    fn modes(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ", {}", self.number)?;
        switches(f, &[(self.dst_high_half, "dstHighHalf"), (self.src_high_half, "srcHighHalf")])
    }
}
