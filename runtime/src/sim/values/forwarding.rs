//! Lets a multiplication read its operands where they lie in global memory.
//!
//! Most bytes pass through L1 and L0 for one multiplication, and are then overwritten. So a load to L0 from a copy
//! that still waits can wait too. Both only run if something else needs their bytes, and the results are the same.

use std::ops::Range;

use catlass_base::space::BLOCK;

use super::staging::{Job, overlap};
use crate::sim::isa::{Access, Bursts, FRACTAL_BYTES, Memory, Squares, Stride, Tiles, Use};

/// A load of whole fractals from L1 to L0A or L0B.
#[derive(Clone, Copy)]
pub(super) enum Load {
    Plain(Bursts),
    Turned(Squares),
}

impl Load {
    /// The source and the target.
    pub fn sides(&self) -> [Access; 2] {
        match self {
            Self::Plain(bursts) => [bursts.source(), bursts.target(Use::Write)],
            Self::Turned(squares) => squares.sides(),
        }
    }
}

/// An operand in global memory.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    /// From its first element on.
    pub bytes: &'a [u8],
    pub pitch: usize,
    /// Whether its rows run across k, and not along it.
    pub is_turned: bool,
}

pub(super) struct Waiting<'a> {
    pub load: Load,
    pub job: Job<'a>,
    memory: Memory,
    source: Range<usize>,
    target: Range<usize>,
}

/// The loads that wait, oldest first. Their targets do not overlap.
#[derive(Default)]
pub(super) struct Forwarding<'a>(pub Vec<Waiting<'a>>);

impl<'a> Forwarding<'a> {
    /// Forgets the loads that one to these bytes overwrites entirely.
    pub fn overwrite(&mut self, memory: Memory, target: &Range<usize>) {
        self.0.retain(|old| {
            old.memory != memory || old.target.start < target.start || old.target.end > target.end
        });
    }

    pub fn postpone(
        &mut self,
        load: Load,
        job: Job<'a>,
        memory: Memory,
        [source, target]: [Range<usize>; 2],
    ) {
        self.0.push(Waiting { load, job, memory, source, target });
    }

    /// Whether any load has to run before these bytes are read or written.
    pub fn involves(&self, memory: Memory, bytes: &Range<usize>) -> bool {
        self.0.iter().any(|old| match memory {
            Memory::L1 => overlap(&old.source, bytes) || overlap(&old.job.target, bytes),
            _ => old.memory == memory && overlap(&old.target, bytes),
        })
    }

    /// Where an operand is, if one waiting load makes it, and its first `lines` all come from global memory.
    pub fn view(
        &self,
        memory: Memory,
        tiles: &Tiles,
        [bands, strips]: [usize; 2],
        lines: usize,
    ) -> Option<View<'a>> {
        let Waiting { load, job, .. } =
            self.0.iter().find(|it| (it.memory, it.target.start) == (memory, tiles.offset))?;
        let [band_step, strip_step] = tiles.steps;
        let axis = |count, to, from: usize| Stride { count, to, from: from.cast_signed() };
        // What the load has to be, and the rows and blocks of the copy that it then takes.
        let (bursts, wanted, extent) = match *load {
            Load::Plain(bursts) => (
                bursts,
                [axis(bands, band_step, FRACTAL_BYTES), axis(strips, strip_step, job.strip)],
                [lines.max(1), strips],
            ),
            Load::Turned(Squares { first, bits, to_step, from_step }) => {
                let wide = bits / 16;
                let is_regular =
                    bits == 16 || (bits == 32 && (to_step, from_step) == (strip_step, job.strip));
                (is_regular && bits == tiles.dtype.bits() && memory == Memory::L0b).then_some(())?;
                let deep = axis(strips.div_ceil(wide), wide * strip_step, FRACTAL_BYTES);
                (
                    first,
                    [axis(bands, band_step, wide * job.strip), deep],
                    [tiles.depth, wide * bands],
                )
            }
        };
        let joined = axis(bursts.bytes / FRACTAL_BYTES, FRACTAL_BYTES, FRACTAL_BYTES);
        let given = || bursts.strides.into_iter().chain([joined]).filter(|it| it.count > 1);
        let wanted = || wanted.into_iter().filter(|it| it.count > 1);
        let is_as_wanted =
            given().count() == wanted().count() && wanted().all(|one| given().any(|it| it == one));

        let into = bursts.from.offset - job.target.start;
        let (row, block) = (into % job.strip / BLOCK, into / job.strip);
        let is_within =
            row + extent[0] <= job.rows.count && (block + extent[1]) * BLOCK <= job.rows.run;
        (is_as_wanted && is_within).then(|| View {
            bytes: &job.source[job.rows.start + row * job.rows.pitch + block * BLOCK..],
            pitch: job.rows.pitch,
            is_turned: matches!(load, Load::Turned(_)),
        })
    }
}
