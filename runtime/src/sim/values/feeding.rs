//! The way of operands to the cube: which copies and loads wait, and when they have to run after all.

use std::ops::Range;

use catlass_base::FRACTAL;

use super::forwarding::{Load, Waiting};
use super::mmad::Factor;
use super::scales::Scales;
use super::simd::Simd;
use super::{Core, copy, load, span, staging};
use crate::sim::isa::{Dn2Nz, Memory, Mmad, Nd2Nz};

/// A multiplication with fewer rows is too short to hide the wait for its next operands.
const LEAST_ROWS: usize = 48;

impl<'a, S: Simd> Core<'a, S> {
    pub(super) fn stage(&mut self, copy: &Nd2Nz) {
        let source = self.global[usize::from(copy.from.index)].bytes;
        let Some(job) = self.l1.job(copy, source) else {
            return staging::copy_now(copy, source, self.settled(span(&copy.target())));
        };
        while let Some(bytes) = self.l1.in_the_way(&job) {
            self.settled(bytes);
        }
        self.l1.postpone(job);
    }

    pub(super) fn stage_columns(&mut self, copy: &Dn2Nz) {
        let (source, size) =
            (self.global[usize::from(copy.from.index)].bytes, copy.number.bytes(1));
        let l1 = self.settled(span(&copy.target()));
        copy::fill(l1, &copy.target(), 0);
        copy.for_each_element(|to, from| l1[to..][..size].copy_from_slice(&source[from..][..size]));
    }

    pub(super) fn feed(&mut self, load: Load) {
        let [from, to] = load.sides();
        let (memory, [source, target]) = (to.at.memory, [&from, &to].map(span));
        let is_dense = to.footprints().map(|it| it.is_contiguous()).eq([true]);
        if is_dense {
            self.loads.overwrite(memory, &target);
        }
        self.catch_up_with(memory, &target);
        let can_wait = self.forwards && is_dense && matches!(memory, Memory::L0a | Memory::L0b);
        match self.l1.holder(&source).filter(|_| can_wait) {
            Some(job) => {
                self.loads.postpone(load, job.clone(), memory, [source, target]);
                self.l1.is_frozen = true;
            }
            None => {
                let simd = self.simd;
                let (target, l1) = self.out_of_l1(&to, source);
                run(simd, &load, target, l1);
            }
        }
    }

    /// A and B, of which A has `rows` rows that count.
    pub(super) fn factors(&mut self, mmad: &Mmad, rows: usize) -> [Factor<'a>; 2] {
        let ([a, b], [m, n, strips]) = (mmad.factors(self.layout), mmad.fractals());
        self.forwards = rows >= LEAST_ROWS && a.dtype.bits() >= 16;
        let mut factors = [(Memory::L0a, a, m, rows), (Memory::L0b, b, n, n * FRACTAL)].map(
            |(memory, tiles, bands, lines)| {
                let view = self.loads.view(memory, &tiles, [bands, strips], lines);
                let factor = Factor::new(tiles, [bands, strips], view);
                self.catch_up_with(memory, &factor.in_l0);
                factor
            },
        );
        for (side, scales) in mmad.scales().into_iter().flatten().enumerate() {
            factors[side].scales =
                Some(Scales::new(&self.microscales[side][span(&scales)], a.depth));
        }
        factors
    }

    /// L1, with these bytes as the instructions so far have left them.
    pub(super) fn settled(&mut self, bytes: Range<usize>) -> &mut [u8] {
        // Finishing a copy writes all of its target, which a load may still have to read.
        let reach = self.l1.reach(&bytes);
        self.catch_up_with(Memory::L1, &reach);
        self.l1.settled(self.simd, &bytes)
    }

    /// Runs all waiting loads, if any of them involves these bytes.
    #[inline]
    pub(super) fn catch_up_with(&mut self, memory: Memory, bytes: &Range<usize>) {
        if self.loads.involves(memory, bytes) {
            self.catch_up();
        }
    }

    /// A copy that has been replaced may run again, since the one that replaced it still waits to overwrite it.
    fn catch_up(&mut self) {
        let mut done = Vec::new();
        for Waiting { load, job, .. } in std::mem::take(&mut self.loads.0) {
            if !done.contains(&job.id) {
                done.push(job.id);
                self.l1.run(self.simd, &job);
            }
            let target = self.cube.operand_buffer(self.simd, &load.sides()[1], &mut self.l1);
            run(self.simd, &load, target, self.l1.l1);
        }
        self.l1.is_frozen = false;
    }
}

fn run(simd: impl Simd, load: &Load, target: &mut [u8], l1: &[u8]) {
    match load {
        Load::Plain(bursts) => copy::bursts(target, l1, bursts),
        Load::Turned(squares) => load::squares(simd, target, l1, squares),
    }
}
