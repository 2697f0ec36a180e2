//! Copies from global memory to fractals in L1.
//!
//! A tile's rows lie too far apart for the host to foresee, and a copy alone has nothing to do
//! while it waits for them. So a copy goes on in small steps during the multiplications that
//! follow it, as on the chip, and is only finished when its bytes are needed.

use std::collections::VecDeque;
use std::ops::Range;

use catlass_base::space::BLOCK;

use super::simd::{Line, Simd};
use crate::sim::footprint::Footprint;
use crate::sim::isa::Nd2Nz;

/// How many rows ahead of the copy the host is asked for its source.
const AHEAD: usize = 6;

struct Job<'a> {
    source: &'a [u8],
    rows: Footprint,
    /// The first row that is not copied yet.
    next: usize,
    target: Range<usize>,
    /// The blocks from one strip of the target to the next.
    strip: usize,
}

impl<'a> Job<'a> {
    /// A row, or the last one past the end.
    #[inline(always)]
    fn row(&self, index: usize) -> &'a [u8] {
        let Footprint { start, run, count, pitch } = self.rows;
        &self.source[start + index.min(count - 1) * pitch..][..run]
    }

    /// Scatters the next rows to their strips, and fills their tails with zeros.
    #[inline(always)]
    fn copy<const ROWS: usize>(&mut self, l1: &mut [u8]) {
        let blocks: &mut [Line] = l1[self.target.start + self.next * BLOCK..].as_chunks_mut().0;
        let mut rows = [&[][..]; ROWS];
        for (index, row) in rows.iter_mut().enumerate() {
            *row = self.row(self.next + index);
        }
        let (whole, tail) = (self.rows.run / BLOCK, self.rows.run % BLOCK);
        for index in 0..whole {
            for (block, row) in blocks[index * self.strip..][..ROWS].iter_mut().zip(rows) {
                *block = row.as_chunks().0[index];
            }
        }
        if tail > 0 {
            for (block, row) in blocks[whole * self.strip..][..ROWS].iter_mut().zip(rows) {
                *block = [0; BLOCK];
                block[..tail].copy_from_slice(&row[whole * BLOCK..]);
            }
        }
        self.next += ROWS;
    }

    fn finish(&mut self, simd: impl Simd, l1: &mut [u8]) {
        // Strips lie a power of two apart and fight for one cache set, so fill whole cache lines.
        const TOGETHER: usize = 4;
        simd.enter(
            #[inline(always)]
            || {
                while self.next + TOGETHER <= self.rows.count {
                    for index in (0..TOGETHER).map(|row| self.next + AHEAD + 2 + row) {
                        self.row(index).iter().step_by(64).for_each(|byte| simd.prefetch(byte));
                    }
                    self.copy::<TOGETHER>(l1);
                }
                while self.next < self.rows.count {
                    self.copy::<1>(l1);
                }
            },
        );
    }
}

/// L1, and the copies into it that are under way, oldest first.
pub(super) struct Staging<'a> {
    l1: &'a mut [u8],
    jobs: VecDeque<Job<'a>>,
}

impl<'a> Staging<'a> {
    pub fn new(l1: &'a mut [u8]) -> Self {
        Self { l1, jobs: VecDeque::new() }
    }

    pub fn start(&mut self, simd: impl Simd, copy: &Nd2Nz, source: &'a [u8]) {
        let (rows, target) = (copy.rows(), copy.to.offset..copy.target().end());
        let strip = copy.dst_nz_c0_stride as usize;
        let job = |to, start, count| {
            let rows =
                Footprint { start, run: rows.bytes, count, pitch: rows.strides[0].from as usize };
            Job { source, rows, next: 0, target: to..target.end, strip }
        };
        if (copy.nd_num, copy.dst_nz_n_stride) == (1, 1) {
            return self.jobs.push_back(job(
                copy.to.offset,
                copy.from.offset,
                copy.n_value as usize,
            ));
        }
        let l1 = self.settled(simd, target.clone());
        rows.for_each(|to, from| job(to, from, 1).copy::<1>(l1));
    }

    /// L1, once every copy that touches these bytes has finished.
    pub fn settled(&mut self, simd: impl Simd, bytes: Range<usize>) -> &mut [u8] {
        let touches = |job: &Job| job.target.start < bytes.end && bytes.start < job.target.end;
        if let Some(last) = self.jobs.iter().rposition(touches) {
            self.jobs.drain(..=last).for_each(|mut job| job.finish(simd, self.l1));
        }
        self.l1
    }

    /// Copies two rows, and gives two that a later step will want.
    #[inline(always)]
    pub fn step(&mut self) -> Option<[&'a [u8]; 2]> {
        let job = self.jobs.front_mut()?;
        let wanted = [job.row(job.next + AHEAD), job.row(job.next + AHEAD + 1)];
        if job.next + 2 <= job.rows.count {
            job.copy::<2>(self.l1);
        } else {
            job.copy::<1>(self.l1);
        }
        if job.next == job.rows.count {
            self.jobs.pop_front();
        }
        Some(wanted)
    }
}
