//! What one instruction may be on one chip: paths, types, field limits, bounds and alignment.
//!
//! The three readers rely on this: nothing illegal reaches them.

use super::hazard::Fault;
use super::hazard::HazardKind::{IllegalField, IllegalPath, Misaligned, OutOfBounds};
use super::isa::{
    CoreId, Flag, MAX_PITCH, Math, Op, Operand, Peers, SIGNAL_IDS, Source, Start, UnitFlag, Use,
};
use super::launch::Binding;
use super::soc::Soc;
use super::space::{BLOCK, FRACTAL, Layout, Pipe, Space, round_up};
use super::view::{Flaw, Global, Local};
use crate::{DType, Order};

type Verdict = Result<(), Box<Fault>>;

/// Fails with a formatted fault unless the condition holds.
macro_rules! require {
    ($condition:expr, $kind:expr, $($message:tt)*) => {
        if !$condition {
            std::hint::cold_path();
            return Err(Fault::new($kind, format!($($message)*)));
        }
    };
}

pub(crate) struct Rules<'a> {
    soc: &'a Soc,
    bindings: &'a [Binding],
    core: CoreId,
    /// For each pair of pipes, how many event ids this core has.
    event_ids: [[u8; 8]; 8],
}

impl<'a> Rules<'a> {
    pub fn new(soc: &'a Soc, bindings: &'a [Binding], core: CoreId) -> Self {
        let mut rules = Self { soc, bindings, core, event_ids: [[0; 8]; 8] };
        for &from in rules.pipes() {
            for &to in rules.pipes() {
                let absent =
                    matches!((from, to), (Pipe::Cube, Pipe::Mte3) | (Pipe::Mte3, Pipe::Cube));
                if from != to && !absent {
                    rules.event_ids[from as usize][to as usize] = soc.event_ids() as u8;
                }
            }
        }
        rules
    }

    fn pipes(&self) -> &'static [Pipe] {
        match self.core.lane {
            None => &[Pipe::Mte1, Pipe::Mte2, Pipe::Mte3, Pipe::Cube, Pipe::Fixpipe],
            Some(_) => &[Pipe::Mte2, Pipe::Mte3, Pipe::Vector],
        }
    }

    #[inline(always)]
    pub fn has_flag(&self, Flag { from, to, id }: Flag) -> bool {
        id < self.event_ids[from as usize][to as usize]
    }

    fn check_flag(&self, flag: Flag) -> Verdict {
        let Flag { from, to, id } = flag;
        let ids = self.event_ids[from as usize][to as usize];
        require!(ids > 0, IllegalPath, "this core has no flags from {from} to {to}");
        require!(id < ids, IllegalField, "event id {id} does not exist; the chip has {ids}");
        Ok(())
    }

    /// Checks `op`, and says whether it does anything: one of zero size does not.
    #[inline(always)]
    pub fn check(&self, op: &Op) -> Result<bool, Box<Fault>> {
        let (mut verdict, mut has_work) = (Ok(()), true);
        op.operands(
            #[inline(always)]
            |operand, usage| {
                if verdict.is_ok() {
                    verdict = match operand {
                        Operand::Local(local) => self.check_local(local),
                        Operand::Global(global) => self.check_global(global, usage),
                    };
                }
                has_work &= match operand {
                    Operand::Local(local) => local.rows > 0 && local.cols > 0,
                    Operand::Global(global) => global.rows > 0 && global.cols > 0,
                };
            },
        );
        verdict?;
        match op {
            Op::Set(flag) | Op::Wait(flag) => self.check_flag(*flag),
            Op::Barrier(Pipe::Scalar) => Ok(()),
            Op::Barrier(pipe) => self.check_pipe(*pipe),
            Op::Signal { after, peers, id } => {
                let allowed = *peers != Peers::Siblings || self.core.lane.is_some();
                require!(allowed, IllegalPath, "only vector cores have siblings");
                self.check_signal(*after, *id)
            }
            Op::Await { before, id } => self.check_signal(*before, *id),
            Op::CopyIn { to, from } => check_copy_in(to, from),
            Op::CopyOut { to, from } => {
                path(from.space == Space::Ub, from.space, "global memory")?;
                check_rows_copy(from, to)
            }
            Op::Clear { to } => path(to.space == Space::L1, "a constant", to.space),
            Op::Load { to, from } => check_load(to, from),
            Op::Mmad { to, a, b, start, unit } => {
                self.check_unit_flag(*unit)?;
                self.check_mmad(to, a, b, start)
            }
            Op::Fixpipe { to, from, unit, .. } => {
                self.check_unit_flag(*unit)?;
                check_fixpipe(to, from)
            }
            Op::Vector { math, to, x, y } => check_vector(*math, to, [x, y]),
        }?;
        Ok(has_work)
    }

    fn check_pipe(&self, pipe: Pipe) -> Verdict {
        require!(self.pipes().contains(&pipe), IllegalPath, "this core has no pipe {pipe}");
        Ok(())
    }

    fn check_signal(&self, pipe: Pipe, id: u8) -> Verdict {
        require!(
            usize::from(id) < SIGNAL_IDS,
            IllegalField,
            "cross-core id {id} does not exist; a core has {SIGNAL_IDS}"
        );
        self.check_pipe(pipe)
    }

    fn check_unit_flag(&self, unit: UnitFlag) -> Verdict {
        let allowed = unit == UnitFlag::Off || self.soc.has_unit_flag();
        require!(allowed, IllegalField, "{} has no unit flag", self.soc.name());
        Ok(())
    }

    #[inline]
    fn check_local(&self, local: &Local) -> Verdict {
        let space = local.space;
        let present = (space == Space::Ub) == self.core.lane.is_some();
        require!(present, IllegalPath, "this core has no {space}");

        let footprint = local.footprint();
        let fault = |kind, message: String| {
            Err(Fault::new(kind, message).at(space, footprint.start..footprint.end()))
        };
        let (capacity, alignment) = (self.soc.capacity(space), space.alignment());
        match local.flaw {
            Some(Flaw::Outside) => {
                fault(OutOfBounds, "it reaches past the slot or matrix it was taken from".into())
            }
            Some(Flaw::InsideFractal) => fault(Misaligned, "it starts inside a fractal".into()),
            None if footprint.is_empty() => Ok(()),
            None if footprint.end() > capacity => {
                fault(OutOfBounds, format!("{space} holds {capacity} bytes"))
            }
            None if footprint.start & (alignment - 1) != 0 => {
                fault(Misaligned, format!("addresses in {space} are multiples of {alignment}"))
            }
            None => Ok(()),
        }
    }

    fn check_global(&self, global: &Global, usage: Use) -> Verdict {
        let Some(binding) = self.bindings.get(usize::from(global.buffer)) else {
            return Err(Fault::new(OutOfBounds, "the matrix belongs to another launch"));
        };
        let name = &binding.name;
        let (rows, cols) = (global.rows, global.cols);
        require!(global.flaw.is_none(), OutOfBounds, "the {rows}×{cols} block reaches past {name}");
        let footprint = global.footprint();
        if !footprint.is_empty() && footprint.end() > binding.bytes {
            let fault = Fault::new(OutOfBounds, format!("it holds {} bytes", binding.bytes));
            return Err(fault.at(name, footprint.start..footprint.end()));
        }
        let allowed = usage == Use::Read || (global.writable && binding.writable);
        require!(allowed, IllegalPath, "{name} is an input of this launch, and cannot be written");
        Ok(())
    }

    fn check_mmad(&self, to: &Local, a: &Local, b: &Local, start: &Start) -> Verdict {
        let places = [
            (a, Space::L0a, Layout::Zz),
            (b, Space::L0b, Layout::Nz),
            (to, Space::L0c, Layout::Zn),
        ];
        for (operand, space, layout) in places {
            require!(
                operand.space == space,
                IllegalPath,
                "mmad needs {space}, not {}",
                operand.space
            );
            require!(
                operand.layout == layout && operand.pitch as usize == operand.dense_pitch(),
                IllegalField,
                "mmad needs a dense {layout} matrix in {space}"
            );
        }
        require!(
            (a.rows, a.cols, b.cols) == (to.rows, b.rows, to.cols),
            IllegalField,
            "the shapes do not multiply"
        );
        limit("mmad's m, n or k", a.rows().max(a.cols()).max(b.cols()), 4095)?;
        require!(
            a.dtype == b.dtype
                && to.dtype == a.dtype.accumulator()
                && self.soc.cube_k_per_cycle(a.dtype).is_some(),
            IllegalField,
            "{} cannot multiply {} by {} into {}",
            self.soc.name(),
            a.dtype,
            b.dtype,
            to.dtype
        );
        if let Start::Bias(bias) = start {
            require!(
                bias.space == Space::BiasTable,
                IllegalPath,
                "a bias comes from the bias table"
            );
            require!(
                (bias.layout, bias.rows, bias.cols, bias.dtype)
                    == (Layout::Rows, 1, to.cols, to.dtype),
                IllegalField,
                "the bias must be one row of {} {} values",
                to.cols,
                to.dtype
            );
        }
        Ok(())
    }
}

fn path(exists: bool, from: impl std::fmt::Display, to: impl std::fmt::Display) -> Verdict {
    require!(exists, IllegalPath, "this instruction has no path from {from} to {to}");
    Ok(())
}

fn limit(field: &str, value: usize, most: usize) -> Verdict {
    require!(value <= most, IllegalField, "{field} is {value}; the field holds at most {most}");
    Ok(())
}

fn same_shape(local: &Local, rows: u32, cols: u32) -> Verdict {
    require!((local.rows, local.cols) == (rows, cols), IllegalField, "the two shapes differ");
    Ok(())
}

fn same_type(to: DType, from: DType) -> Verdict {
    require!(to == from, IllegalField, "a copy cannot convert between {from} and {to}");
    Ok(())
}

fn check_copy_in(to: &Local, from: &Global) -> Verdict {
    path(matches!(to.space, Space::L1 | Space::Ub), "global memory", to.space)?;
    if to.layout == Layout::Rows {
        return check_rows_copy(to, from);
    }
    same_shape(to, from.rows, from.cols)?;
    same_type(to.dtype, from.dtype)?;
    require!(
        to.space == Space::L1
            && matches!(
                (from.order, to.layout),
                (Order::RowMajor, Layout::Zn) | (Order::ColMajor, Layout::Nz)
            ),
        IllegalField,
        "a copy cannot turn {} into {} in {}",
        from.order,
        to.layout,
        to.space
    );
    let [lines, length] = from.lines_and_length();
    limit("the number of lines", lines, 16384)?;
    limit("the length of a line", length, 65535)?;
    limit("the height of a strip", to.pitch as usize / BLOCK, 16384)?;
    limit("the pitch", if lines > 1 { from.pitch } else { 0 }, MAX_PITCH)
}

fn check_rows_copy(local: &Local, global: &Global) -> Verdict {
    same_shape(local, global.rows, global.cols)?;
    same_type(local.dtype, global.dtype)?;
    require!(
        local.layout == Layout::Rows && global.order == Order::RowMajor,
        IllegalField,
        "this copy moves plain rows, not {} and {}",
        local.layout,
        global.order
    );
    let footprint = global.footprint();
    limit("the number of rows", footprint.count, 4095)?;
    limit("the bytes in a row", footprint.run, 2_097_151)?;
    let gap = if footprint.count > 1 { footprint.pitch - footprint.run } else { 0 };
    limit("the gap between rows", gap, u32::MAX as usize)
}

fn check_load(to: &Local, from: &Local) -> Verdict {
    let target = matches!(to.space, Space::L0a | Space::L0b | Space::BiasTable);
    path(from.space == Space::L1 && target, from.space, to.space)?;
    same_shape(to, from.rows, from.cols)?;
    if to.space == Space::BiasTable {
        let one_row = (from.layout, to.layout, to.rows) == (Layout::Rows, Layout::Rows, 1);
        require!(one_row, IllegalField, "the bias table takes one plain row");
        let widens = (from.dtype, to.dtype) == (DType::F16, DType::F32);
        return if widens { Ok(()) } else { same_type(to.dtype, from.dtype) };
    }
    same_type(to.dtype, from.dtype)?;
    let layout = if to.space == Space::L0a { Layout::Zz } else { Layout::Nz };
    require!(
        to.layout == layout && matches!(from.layout, Layout::Zn | Layout::Nz),
        IllegalField,
        "a load turns zN or nZ into {layout}, not {} into {}",
        from.layout,
        to.layout
    );

    // The load moves whole fractals, so the padding after the last line must exist too.
    let transposes = (from.layout == Layout::Nz) != (to.layout == Layout::Nz);
    let group = if transposes { from.dtype.per_block() } else { FRACTAL };
    let lines = from.lines_and_length()[0];
    let padded = round_up(lines, group) * BLOCK;
    require!(padded <= from.pitch as usize, OutOfBounds, "a fractal runs past its strip in L1");
    Ok(())
}

fn check_fixpipe(to: &Global, from: &Local) -> Verdict {
    path(from.space == Space::L0c, from.space, "global memory")?;
    same_shape(from, to.rows, to.cols)?;
    require!(
        (from.layout, from.dtype, to.order) == (Layout::Zn, DType::F32, Order::RowMajor),
        IllegalField,
        "the fixpipe turns f32 zN into row_major"
    );
    limit("the number of rows", to.rows(), 8192)?;
    limit("the number of columns", to.cols(), 4095)?;
    limit("the pitch", to.pitch, u32::MAX as usize)
}

fn check_vector(math: Math, to: &Local, sources: [&Source; 2]) -> Verdict {
    let plain = |local: &Local| (local.space, local.layout) == (Space::Ub, Layout::Rows);
    require!(plain(to), IllegalPath, "the vector unit writes plain rows in UB");
    let computes = math == Math::Cast || to.dtype != DType::Bf16;
    require!(computes, IllegalField, "the vector unit only casts bf16; it cannot compute in it");
    for source in sources {
        let Source::Matrix(source) = source else { continue };
        require!(plain(source), IllegalPath, "the vector unit reads plain rows in UB");
        require!(
            [1, to.rows].contains(&source.rows) && [1, to.cols].contains(&source.cols),
            IllegalField,
            "a source must have the target's shape, or one row or column to repeat"
        );
        let through_f32 = math == Math::Cast && [source.dtype, to.dtype].contains(&DType::F32);
        require!(
            source.dtype == to.dtype || through_f32,
            IllegalField,
            "this instruction cannot turn {} into {}",
            source.dtype,
            to.dtype
        );
        let (ours, theirs) = (to.footprint(), source.footprint());
        require!(
            ours.is_empty() || ours == theirs || ours.overlap(&theirs).is_none(),
            IllegalField,
            "a source and the target must be the same bytes or share none"
        );
    }
    Ok(())
}
