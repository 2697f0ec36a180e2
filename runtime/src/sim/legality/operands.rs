//! What each instruction asks of its operands: paths, types, layouts and field limits.

use catlass_base::HazardKind::{IllegalField, IllegalPath, OutOfBounds};
use catlass_base::space::{BLOCK, round_up};
use catlass_base::{DType, FRACTAL, Layout, Order, Pipe, Space};

use super::{Rules, Verdict};
use crate::sim::fault::Fault;
use crate::sim::isa::{MAX_PITCH, MAX_ROWS, Math, Source, Start};
use crate::sim::view::{Global, Local};

impl Rules<'_> {
    pub(super) fn check_mmad(&self, to: &Local, a: &Local, b: &Local, start: &Start) -> Verdict {
        let places = [
            (a, Space::L0a, self.soc.l0a_layout()),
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
            self.soc.multiplies(a.dtype, b.dtype) && to.dtype == a.dtype.accumulator(),
            IllegalField,
            "{} cannot multiply {} by {} into {}",
            self.soc.name(),
            a.dtype,
            b.dtype,
            to.dtype
        );
        if let Start::Bias(bias) = start {
            require!(a.dtype != DType::I4, IllegalField, "a multiplication of i4 takes no bias");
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

    pub(super) fn check_operand_layout(&self, to: &Local) -> Verdict {
        let layout = if to.space == Space::L0a { self.soc.l0a_layout() } else { Layout::Nz };
        require!(
            to.layout == layout,
            IllegalField,
            "{} holds {layout}, not {}",
            to.space,
            to.layout
        );
        Ok(())
    }

    pub(super) fn check_load(&self, to: &Local, from: &Local) -> Verdict {
        let target = matches!(to.space, Space::L0a | Space::L0b | Space::BiasTable);
        path(from.space == Space::L1 && target, from.space, to.space)?;
        same_shape(to, from.rows, from.cols)?;
        if to.space == Space::BiasTable {
            let one_row = (from.layout, to.layout, to.rows) == (Layout::Rows, Layout::Rows, 1);
            require!(one_row, IllegalField, "the bias table takes one plain row");
            let widens =
                to.dtype == to.dtype.accumulator() && self.soc.takes_bias(from.dtype, to.dtype);
            require!(
                widens,
                IllegalField,
                "the bias table cannot take {} as {}",
                from.dtype,
                to.dtype
            );
            return Ok(());
        }
        same_type(to.dtype, from.dtype)?;
        self.check_operand_layout(to)?;
        let is_fractal = matches!(from.layout, Layout::Zn | Layout::Nz);
        require!(is_fractal, IllegalField, "a load reads zN or nZ, not {}", from.layout);

        // The load moves whole fractals, so the padding after the last line must exist too.
        let transposes = (from.layout == Layout::Nz) != (to.layout == Layout::Nz);
        let group = if transposes { from.dtype.per_block().min(FRACTAL) } else { FRACTAL };
        let padded = round_up(from.lines_and_length()[0], group) * BLOCK;
        require!(padded <= from.pitch as usize, OutOfBounds, "a fractal runs past its strip in L1");
        Ok(())
    }

    pub(super) fn check_fixpipe(&self, to: &Global, from: &Local) -> Verdict {
        self.check_pipe(Pipe::Fixpipe)?;
        path(from.space == Space::L0c, from.space, "global memory")?;
        same_shape(from, to.rows, to.cols)?;
        let are_sums = from.layout == Layout::Zn && from.dtype == from.dtype.accumulator();
        require!(
            are_sums && self.soc.fixpipe_stores(from.dtype, to.dtype, to.order),
            IllegalField,
            "the fixpipe of {} cannot turn {} {} into {} {}",
            self.soc.name(),
            from.dtype,
            from.layout,
            to.dtype,
            to.order
        );
        limit("the number of rows", to.rows(), 8192)?;
        limit("the number of columns", to.cols(), 4095)?;
        limit("the pitch", to.pitch, u32::MAX as usize)
    }

    pub(super) fn check_vector(&self, math: Math, to: &Local, sources: [&Source; 2]) -> Verdict {
        let plain = |local: &Local| (local.space, local.layout) == (Space::Ub, Layout::Rows);
        require!(plain(to), IllegalPath, "the vector unit writes plain rows in UB");
        let computes = match to.dtype {
            _ if math == Math::Cast => true,
            DType::F32 | DType::F16 => true,
            DType::I32 if matches!(math, Math::Add | Math::Sub | Math::Mul) => true,
            DType::I32 if matches!(math, Math::Max | Math::Min | Math::Fill) => true,
            dtype => math == Math::Transpose && dtype != DType::I4,
        };
        require!(computes, IllegalField, "the vector unit has no {math:?} in {}", to.dtype);
        for source in sources {
            let Source::Matrix(source) = source else { continue };
            require!(plain(source), IllegalPath, "the vector unit reads plain rows in UB");
            let fits = match math {
                Math::RowSum | Math::RowMax => (source.rows, 1) == (to.rows, to.cols),
                Math::Transpose => (source.cols, source.rows) == (to.rows, to.cols),
                _ if to.dtype == DType::I4 => (source.rows, source.cols) == (to.rows, to.cols),
                _ => [1, to.rows].contains(&source.rows) && [1, to.cols].contains(&source.cols),
            };
            require!(
                fits,
                IllegalField,
                "a source must have the target's shape, or one row or column to repeat"
            );
            require!(
                source.dtype == to.dtype
                    || (math == Math::Cast && self.casts(source.dtype, to.dtype)),
                IllegalField,
                "this instruction cannot turn {} into {}",
                source.dtype,
                to.dtype
            );
            let (ours, theirs) = (to.footprint(), source.footprint());
            let in_place = ours == theirs && math != Math::Transpose;
            require!(
                ours.is_empty() || in_place || ours.overlap(&theirs).is_none(),
                IllegalField,
                "a source and the target must be the same bytes or share none"
            );
        }
        Ok(())
    }

    /// Everything converts through `f32`, and the narrow types also straight to a wider one.
    fn casts(&self, from: DType, to: DType) -> bool {
        let to = if to == DType::Hf32 { DType::F32 } else { to };
        let widens = from.bits() <= 8 && (to == DType::F16 || (from, to) == (DType::I4, DType::I8));
        self.soc.vector_reads(from)
            && self.soc.vector_writes(to)
            && (widens || [from, to].contains(&DType::F32))
    }
}

pub(super) fn path(
    exists: bool,
    from: impl std::fmt::Display,
    to: impl std::fmt::Display,
) -> Verdict {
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

pub(super) fn check_copy_in(to: &Local, from: &Global) -> Verdict {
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
                (Order::RowMajor | Order::Zn, Layout::Zn)
                    | (Order::ColMajor | Order::Nz, Layout::Nz)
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
    limit(
        "the pitch",
        if lines > 1 && !from.order.is_blocked() { from.pitch } else { 0 },
        MAX_PITCH,
    )
}

pub(super) fn check_rows_copy(local: &Local, global: &Global) -> Verdict {
    same_shape(local, global.rows, global.cols)?;
    same_type(local.dtype, global.dtype)?;
    require!(
        local.layout == Layout::Rows && !global.order.runs_down(),
        IllegalField,
        "this copy moves plain rows, not {} and {}",
        local.layout,
        global.order
    );
    let footprint = global.footprint();
    limit("the number of rows", footprint.count, MAX_ROWS)?;
    limit("the bytes in a row", footprint.run, 2_097_151)?;
    let gap = if footprint.count > 1 && !global.order.is_blocked() {
        footprint.pitch - footprint.run
    } else {
        0
    };
    limit("the gap between rows", gap, u32::MAX as usize)
}

pub(super) fn check_patches(to: &Local, from: &Local, [_, col]: [u32; 2]) -> Verdict {
    path((from.space, to.space) == (Space::L1, Space::L0a), from.space, to.space)?;
    same_type(to.dtype, from.dtype)?;
    require!(from.layout == Layout::Zn, IllegalField, "an image in L1 is zN, not {}", from.layout);
    let on_block = (col as usize).is_multiple_of(to.dtype.per_block());
    require!(on_block, IllegalField, "patches start at a whole block of channels");
    Ok(())
}

pub(super) fn check_unload(to: &Local, from: &Local) -> Verdict {
    path((from.space, to.space) == (Space::L0c, Space::Ub), from.space, to.space)?;
    same_shape(to, from.rows, from.cols)?;
    same_type(to.dtype, from.dtype)?;
    let fits = (from.layout, to.layout, from.dtype)
        == (Layout::Zn, Layout::Rows, from.dtype.accumulator());
    require!(fits, IllegalField, "this copy turns zN accumulators into plain rows");
    Ok(())
}
