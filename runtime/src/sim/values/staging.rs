//! Copies from global memory to fractals in L1.
//!
//! Global memory does not change during a round, so a copy can wait until its bytes are needed. They may never be:
//! see [`forwarding`](super::forwarding).
//!
//! A tile's rows lie too far apart for the host to foresee, and a copy alone has nothing to do while it waits for
//! them. So unless operands are forwarded, a copy goes on in small steps during the multiplications that follow it.

use std::ops::Range;

use catlass_base::space::BLOCK;

use super::simd::{Line, Simd};
use super::stripe::Stripe;
use crate::sim::footprint::Footprint;
use crate::sim::isa::Nd2Nz;

/// How many rows ahead of the copy the host is asked for its source.
const AHEAD: usize = 6;

/// The most copies that wait. Each access to L1 looks at them all.
const MOST_WAITING: usize = 12;

/// A copy of one matrix.
#[derive(Clone)]
pub(super) struct Job<'a> {
    /// Tells it from the round's other copies.
    pub id: usize,
    pub source: &'a [u8],
    pub rows: Footprint,
    pub target: Range<usize>,
    /// The bytes from one strip of the target to the next.
    pub strip: usize,
    /// The first row that is not copied yet.
    next: usize,
}

impl<'a> Job<'a> {
    /// A row, or the last one past the end.
    #[inline(always)]
    fn row(&self, index: usize) -> &'a [u8] {
        let Footprint { start, run, count, pitch } = self.rows;
        &self.source[start + index.min(count - 1) * pitch..][..run]
    }

    /// Scatters some rows to their strips, and fills their tails with zeros.
    #[inline(always)]
    fn copy<const ROWS: usize>(&self, first: usize, l1: &mut [u8]) {
        let blocks: &mut [Line] = l1[self.target.start + first * BLOCK..].as_chunks_mut().0;
        let mut rows = [&[][..]; ROWS];
        for (index, row) in rows.iter_mut().enumerate() {
            *row = self.row(first + index);
        }
        let (whole, tail, strip) =
            (self.rows.run / BLOCK, self.rows.run % BLOCK, self.strip / BLOCK);
        for index in 0..whole {
            for (block, row) in blocks[index * strip..][..ROWS].iter_mut().zip(rows) {
                *block = row.as_chunks().0[index];
            }
        }
        if tail > 0 {
            for (block, row) in blocks[whole * strip..][..ROWS].iter_mut().zip(rows) {
                *block = [0; BLOCK];
                block[..tail].copy_from_slice(&row[whole * BLOCK..]);
            }
        }
    }

    pub fn run(&self, simd: impl Simd, l1: &mut [u8]) {
        // Strips lie a power of two apart and fight for one cache set, so fill whole cache lines.
        const TOGETHER: usize = 4;
        simd.enter(
            #[inline(always)]
            || {
                let rest = self.rows.count - (self.rows.count - self.next) % TOGETHER;
                for first in (self.next..rest).step_by(TOGETHER) {
                    for index in (0..TOGETHER).map(|row| first + AHEAD + 2 + row) {
                        self.row(index).iter().step_by(64).for_each(|byte| simd.prefetch(byte));
                    }
                    self.copy::<TOGETHER>(first, l1);
                }
                (rest..self.rows.count).for_each(|row| self.copy::<1>(row, l1));
            },
        );
    }

    /// Whether it writes every byte that another does.
    fn covers(&self, other: &Self) -> bool {
        (self.target.start, self.strip) == (other.target.start, other.strip)
            && self.rows.count >= other.rows.count
            && self.rows.run >= other.rows.run
    }
}

pub(super) fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

/// L1, and the copies into it that wait, oldest first. Their targets do not overlap.
pub(super) struct Staging<'a> {
    pub l1: &'a mut [u8],
    jobs: Vec<Job<'a>>,
    started: usize,
    /// Whether no copy may go on unasked, because loads that wait need L1 as it is.
    pub is_frozen: bool,
}

impl<'a> Staging<'a> {
    pub fn new(l1: &'a mut [u8]) -> Self {
        Self { l1, jobs: Vec::new(), started: 0, is_frozen: false }
    }

    /// The copy as a job, if it can wait. Otherwise [`copy_now`] has to do it.
    pub fn job(&mut self, copy: &Nd2Nz, source: &'a [u8]) -> Option<Job<'a>> {
        self.started += 1;
        let job = Job {
            id: self.started,
            ..part(copy, source, [copy.to.offset, copy.from.offset], copy.n_value as usize)
        };
        let is_plain =
            (copy.nd_num, copy.dst_nz_n_stride) == (1, 1) && job.rows.count * BLOCK <= job.strip;
        self.jobs.retain(|old| !(is_plain && job.covers(old)));
        is_plain.then_some(job)
    }

    /// The bytes that have to be [settled](Self::settled) before a job can wait.
    pub fn in_the_way(&self, job: &Job) -> Option<Range<usize>> {
        let oldest = self.jobs.first().filter(|_| self.jobs.len() == MOST_WAITING);
        let old = self.jobs.iter().find(|old| overlap(&old.target, &job.target)).or(oldest);
        old.map(|old| old.target.clone())
    }

    pub fn postpone(&mut self, job: Job<'a>) {
        self.jobs.push(job);
    }

    /// The waiting copy that these bytes lie within, if they start in it. They may end in its last strip's padding.
    pub fn holder(&self, bytes: &Range<usize>) -> Option<&Job<'a>> {
        let job = self.jobs.iter().find(|job| job.target.contains(&bytes.start))?;
        let is_alone =
            self.jobs.iter().all(|other| other.id == job.id || !overlap(&other.target, bytes));
        is_alone.then_some(job)
    }

    /// Runs a job, whether it still waits or a later one has replaced it.
    pub fn run(&mut self, simd: impl Simd, job: &Job) {
        self.jobs.retain(|waiting| waiting.id != job.id);
        job.run(simd, self.l1);
    }

    /// These bytes, and all that settling them writes.
    pub fn reach(&self, bytes: &Range<usize>) -> Range<usize> {
        let touched =
            self.jobs.iter().map(|job| &job.target).filter(|target| overlap(target, bytes));
        touched
            .fold(bytes.clone(), |all, target| all.start.min(target.start)..all.end.max(target.end))
    }

    /// L1, once every copy that touches these bytes has run.
    pub fn settled(&mut self, simd: impl Simd, bytes: &Range<usize>) -> &mut [u8] {
        for job in self.jobs.extract_if(.., |job| overlap(&job.target, bytes)) {
            job.run(simd, self.l1);
        }
        self.l1
    }

    /// Copies two rows, and gives two that a later step will want.
    #[inline(always)]
    pub fn step(&mut self) -> [Stripe; 2] {
        let Some(job) = self.jobs.first_mut().filter(|_| !self.is_frozen) else {
            return [Stripe::NONE; 2];
        };
        let wanted = [0, 1].map(|row| Stripe::along(job.row(job.next + AHEAD + row)));
        if job.next + 2 <= job.rows.count {
            job.copy::<2>(job.next, self.l1);
        } else {
            job.copy::<1>(job.next, self.l1);
        }
        job.next += 2;
        if job.next >= job.rows.count {
            self.jobs.remove(0);
        }
        wanted
    }
}

fn part<'a>(copy: &Nd2Nz, source: &'a [u8], [to, start]: [usize; 2], count: usize) -> Job<'a> {
    let rows = copy.rows();
    let rows = Footprint { start, run: rows.bytes, count, pitch: rows.strides[0].from as usize };
    let strip = copy.dst_nz_c0_stride as usize * BLOCK;
    Job { id: 0, source, rows, target: to..copy.target().end(), strip, next: 0 }
}

pub(super) fn copy_now(copy: &Nd2Nz, source: &[u8], l1: &mut [u8]) {
    copy.rows().for_each(|to, from| part(copy, source, [to, from], 1).copy::<1>(0, l1));
}
