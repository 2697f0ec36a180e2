//! Comparisons. The chip writes a bit for each element, and a second instruction selects by the bits.

use catlass_base::isa::Form;
use catlass_base::space::BLOCK;

use super::passes::{self, Pass};
use super::rows::Rows;
use super::scalar_bits;
use crate::kernel::Core;
use crate::sim::isa::{
    Blocks, Choice, Mask, Math, Mnemonic, Number, Operation, REPEAT_BYTES, Relation, Vector,
    first_lanes,
};

impl Core<'_> {
    /// 1 where the relation holds, else 0.
    pub(super) fn indicate(&mut self, relation: Relation, to: Rows, sources: [Rows; 2]) {
        let choices = [1.0, 0.0].map(|value| self.constant(to, scalar_bits(to.number, value)));
        self.choose(relation, to, sources, choices);
    }

    /// `yes` where the relation holds between `x` and `y`, else `no`.
    pub(super) fn choose(
        &mut self,
        relation: Relation,
        to: Rows,
        [x, y]: [Rows; 2],
        [yes, no]: [Rows; 2],
    ) {
        let template = passes::one_repeat(Operation::Compare(relation), to, x, Mask::of(0));
        passes::for_each(
            [to, x, y, yes, no],
            template.lanes(),
            |Pass { operands, mask, repeats, count }| {
                // A comparison ignores its mask, so it must not run on a source that ends within a repeat.
                let is_partial = mask != first_lanes(template.lanes());
                let each = BLOCK + if is_partial { 2 * REPEAT_BYTES } else { 0 };
                let most = (self.state.scratch.room() / each).max(1);
                for instruction in 0..count as u32 {
                    for first in (0..repeats).step_by(most) {
                        let further = |it: Blocks| {
                            instruction * it.step + (first * BLOCK) as u32 * it.repeat_stride
                        };
                        let operands = operands.map(|it| Blocks {
                            offset: it.offset + further(it),
                            step: 0,
                            ..it
                        });
                        let part = Vector {
                            mask: Mask::of(mask),
                            repeat_times: most.min(repeats - first) as u32,
                            ..template
                        };
                        self.scoped(|core| core.compare_and_select(part, operands, is_partial));
                    }
                }
            },
        );
    }

    fn compare_and_select(
        &mut self,
        compare: Vector,
        [to, x, y, yes, no]: [Blocks; 5],
        is_partial: bool,
    ) {
        let repeats = compare.repeat_times as usize;
        let [x, y] = [x, y].map(|source| {
            if !is_partial || (source.block_stride, source.repeat_stride) == (0, 0) {
                return source;
            }
            let offset = self.take_scratch(Number::U8, [repeats, REPEAT_BYTES]).offset as u32;
            let to = Blocks {
                offset,
                block_stride: 1,
                repeat_stride: (REPEAT_BYTES / BLOCK) as u32,
                step: 0,
            };
            self.emit_vector(Vector {
                operation: Operation::Math(Math::Max),
                to,
                x: source,
                y: source,
                ..compare
            });
            to
        });
        let offset = self.take_scratch(Number::U8, [repeats, BLOCK]).offset as u32;
        let select = |choice, step| Operation::Select { choice, bits: offset, step };
        let compare = Vector { to: Blocks { offset, ..Blocks::default() }, x, y, ..compare };
        if self.soc().has(Mnemonic::SelectEach, Form::Type(compare.number)) {
            self.emit_vector(compare);
            return self.emit_vector(Vector {
                operation: select(Choice::Each, 0),
                to,
                x: yes,
                y: no,
                ..compare
            });
        }
        // Each instruction has one repeat's bits, in a block of their own.
        let [to, x, y, yes, no] =
            [to, x, y, yes, no].map(|it| Blocks { step: it.repeat_stride * BLOCK as u32, ..it });
        let run = Vector { repeat_times: 1, count: compare.repeat_times, ..compare };
        self.emit_vector(Vector { to: Blocks { step: BLOCK as u32, ..run.to }, x, y, ..run });
        self.emit_vector(Vector {
            operation: select(Choice::SameBits, BLOCK as u32),
            to,
            x: yes,
            y: no,
            ..run
        });
    }
}
