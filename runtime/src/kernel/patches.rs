//! The im2col load of a run of pixels.
//!
//! The chip's 3-D load takes a whole image, H × W for each block of channels, while a kernel stages
//! only the pixels from its first to its last. So each block of channels is loaded as an image of its
//! own, which starts at the beginning of the first row that it reads. That may be before the staged
//! pixels, but nothing there is read. Patches in a single row of the output need no such start.

use std::ops::Range;

use catlass_base::HazardKind::{IllegalField, OutOfBounds};
use catlass_base::isa::Form;
use catlass_base::space::{BLOCK, round_up};
use catlass_base::{FRACTAL, Layout, Space};

use super::core::require;
use super::{Core, Local, Window};
use crate::sim::isa::{Address, Load3d, Memory, Mnemonic, Number, Sweep};
use crate::sim::view::saturate;

/// The largest `mStartPt`.
const LAST_START: usize = 32767;

/// Some taps of one block of channels.
struct Taps {
    /// Their columns in L0A.
    to: Local,
    /// The block's staged pixels.
    from: Local,
    window: Window,
    /// The first output pixel.
    row: usize,
    range: Range<usize>,
}

/// An image as one load sees it, and the first row and tap of its patches.
struct View {
    /// The pixel at which it starts, counted from the first staged one.
    origin: isize,
    down: Sweep,
    across: Sweep,
    start: [usize; 2],
}

/// The part of a side of `size` pixels that some patches span, and its first pixel. `padding` is
/// that before the side. `None` if they only span padding.
fn crop(
    size: usize,
    padding: usize,
    outputs: Range<usize>,
    taps: Range<usize>,
    steps: [usize; 2],
) -> Option<(Sweep, usize)> {
    let under = |output: usize, tap: usize| {
        (output * steps[0] + tap * steps[1]) as isize - padding as isize
    };
    let (first, last) = (under(outputs.start, taps.start), under(outputs.end - 1, taps.end - 1));
    let (start, end) = (first.max(0), last.min(size as isize - 1));
    let sweep = || Sweep {
        size: (end + 1 - start) as u32,
        padding: [(start - first) as u32, (last - end) as u32],
        filter: taps.len() as u32,
        stride: steps[0] as u32,
        dilation: steps[1] as u32,
    };
    (start <= end).then(|| (sweep(), start as usize))
}

impl Taps {
    fn output_rows(&self) -> Range<usize> {
        let wide = self.window.output_width();
        self.row / wide..(self.row + self.to.rows()).div_ceil(wide)
    }

    fn filter_rows(&self) -> Range<usize> {
        let wide = self.window.filter_width();
        self.range.start / wide..self.range.end.div_ceil(wide)
    }

    fn rows_read(&self) -> Option<(Sweep, usize)> {
        let Self { window, .. } = self;
        let steps = [window.stride_y(), window.dilation_y()];
        crop(window.height(), window.pad_top(), self.output_rows(), self.filter_rows(), steps)
    }

    fn origin(&self, y: usize, x: usize) -> isize {
        (y * self.window.width() + x) as isize - self.window.staged_start()[0] as isize
    }

    /// The whole rows that they read.
    fn in_rows(&self) -> Option<View> {
        let (Self { window, .. }, (down, y)) = (self, self.rows_read()?);
        let across = Sweep {
            size: window.width() as u32,
            padding: [window.pad_left() as u32, window.pad_right() as u32],
            filter: window.filter_width() as u32,
            stride: window.stride_x() as u32,
            dilation: window.dilation_x() as u32,
        };
        let start = [self.row % window.output_width(), self.range.start % window.filter_width()];
        Some(View { origin: self.origin(y, 0), down, across, start })
    }

    /// The pixels that they read, if they are in one row of the output and one of the filter.
    fn in_one_row(&self) -> Option<View> {
        let (Self { window, .. }, (down, y)) = (self, self.rows_read()?);
        let (output, tap) =
            (self.row % window.output_width(), self.range.start % window.filter_width());
        let (outputs, taps) = (output..output + self.to.rows(), tap..tap + self.range.len());
        let steps = [window.stride_x(), window.dilation_x()];
        let (across, x) = crop(window.width(), window.pad_left(), outputs, taps, steps)?;
        Some(View { origin: self.origin(y, x), down, across, start: [0, 0] })
    }

    /// Those before `end`, and the others.
    fn split_at(&self, end: usize) -> [Self; 2] {
        let (width, start, last) = (self.to.dtype.per_block(), self.range.start, self.range.end);
        let cut = ((end.min(last) - start) * width).min(self.to.cols());
        let part = |range, first, cols| Self {
            to: self.to.block(0, first, self.to.rows(), cols),
            range,
            ..*self
        };
        [part(start..end.min(last), 0, cut), part(end.min(last)..last, cut, self.to.cols() - cut)]
    }
}

impl Core<'_> {
    /// MTE1: the [patches](Window) of the image in `from`, starting at their `row` and `col`, to L0A.
    ///
    /// Patches in several rows of the output need `from` to start at least one row of the image into L1.
    #[track_caller]
    pub fn load_patches(&mut self, to: Local, from: Local, window: Window, row: usize, col: usize) {
        self.begin("load_patches");
        let has_elements = self.admit(from) & self.admit(to);
        let (source, target, width) =
            (Memory::of(from.space), Memory::of(to.space), to.dtype.per_block());
        self.require_path((from.space, to.space) == (Space::L1, Space::L0a), source, target);
        self.require_operand(to, from);
        require!(
            self,
            from.layout == Layout::Zn,
            IllegalField,
            "an image in L1 is zN, not {}",
            from.layout
        );
        require!(
            self,
            col.is_multiple_of(width),
            IllegalField,
            "patches start at a whole block of channels"
        );
        require!(
            self,
            row.max(col) <= u32::MAX as usize,
            OutOfBounds,
            "the patches start past the image"
        );
        if !has_elements {
            return;
        }
        let ([first_pixel, first_channel], taps) = (window.staged_start(), window.taps());
        let is_pointwise = [taps, window.stride_y(), window.stride_x()] == [1; 3]
            && [window.pad_top(), window.pad_left(), window.pad_right()] == [0; 3]
            && row + to.rows() <= window.height() * window.width();
        let (first, channel) = (row.wrapping_sub(first_pixel), col.wrapping_sub(first_channel));
        // Whole fractals would reach into what follows the staged pixels, unless they start on one.
        if is_pointwise && first.is_multiple_of(FRACTAL) {
            let pixels = from.block(
                first,
                channel,
                to.rows(),
                to.cols().min(from.cols().saturating_sub(channel)),
            );
            self.require_staged(pixels.flaw.is_none() && pixels.strips() == to.strips());
            return self.load_fractals(to, pixels);
        }

        let (mut block, mut rest) = (col / width, to);
        while rest.cols > 0 {
            let (tap, strip) = (block % taps, (block / taps).wrapping_sub(first_channel / width));
            self.require_staged(strip < from.strips());
            let from = from.block(0, strip * width, from.rows(), 1);
            let [own, others] =
                Taps { to: rest, from, window, row, range: tap..tap + rest.strips() }
                    .split_at(taps);
            (block, rest) = (block + own.range.len(), others.to);
            self.load_taps(own);
        }
    }

    fn require_staged(&mut self, is_staged: bool) {
        require!(self, is_staged, OutOfBounds, "the patches reach past the pixels staged in L1");
    }

    fn load_taps(&mut self, mut taps: Taps) {
        let (view, rows) = (taps.in_rows(), taps.to.rows());
        let is_direct = view.as_ref().is_none_or(|view| {
            let is_whole = rows.is_multiple_of(FRACTAL) || view.covers_last_rows(rows);
            view.address(taps.from).is_some() && view.start[0] + rows <= LAST_START && is_whole
        });
        if is_direct || taps.output_rows().len() > 1 {
            return self.load_view(&taps, view);
        }
        while !taps.range.is_empty() {
            let [own, others] =
                taps.split_at((taps.filter_rows().start + 1) * taps.window.filter_width());
            self.load_view(&own, own.in_one_row());
            taps = others;
        }
    }

    /// With no view, the taps only meet padding.
    fn load_view(&mut self, Taps { to, from, range, .. }: &Taps, view: Option<View>) {
        let (width, rows) = (to.dtype.per_block(), to.rows());
        let blocks = if view.is_some() { 1 } else { range.len() };
        let padding = Sweep { padding: [u8::MAX.into(), 0], ..Sweep::plain(1) };
        let view =
            view.unwrap_or(View { origin: 0, down: padding, across: padding, start: [0, 0] });
        let Some(image) = view.address(*from) else {
            let message = format!(
                "these patches span rows of the image, and the first row starts {} bytes before the \
                 staged pixels, which is before the start of L1",
                view.origin.unsigned_abs() * BLOCK
            );
            self.refuse_at(OutOfBounds, message, *from)
        };
        let load = Load3d {
            to: to.address(),
            from: image,
            number: Number::of(to.dtype),
            down: view.down,
            across: view.across,
            channel_size: saturate(blocks * width),
            m_start: saturate(view.start[0]),
            k_start: saturate(view.start[1] * width),
            m_extension: saturate(rows),
            k_extension: saturate(range.len() * width),
            en_transpose: false,
            pad_value: 0,
            count: 1,
            step: 0,
        };
        let staged = from.offset as usize..from.offset as usize + from.rows() * BLOCK;
        self.require_staged(
            load.source().is_none_or(|it| staged.start <= it.at.offset && it.end() <= staged.end),
        );

        let rows = if view.covers_last_rows(rows) { rows } else { round_up(rows, FRACTAL) };
        let path = Form::Path(Memory::L1, Memory::L0a);
        if to.pitch as usize == to.dense_pitch() && self.soc().has(Mnemonic::Load3Dv2, path) {
            return self.emit(Load3d { m_extension: saturate(rows), ..load });
        }
        // A load writes a dense matrix, so part of a wider one takes a load for each band.
        require!(self, to.layout == Layout::Zz, IllegalField, "patches go to whole strips of L0A");
        let (bands, done) = (saturate(rows / FRACTAL), rows / FRACTAL * FRACTAL);
        self.emit(Load3d { m_extension: FRACTAL as u32, count: bands, step: to.pitch, ..load });
        self.emit(Load3d {
            to: load.to.plus(bands as usize * to.pitch as usize),
            m_start: load.m_start + saturate(done),
            m_extension: saturate(rows - done),
            ..load
        });
    }
}

impl View {
    /// Where the image starts in L1, if it does.
    fn address(&self, staged: Local) -> Option<Address> {
        let offset = (staged.offset as usize).checked_add_signed(self.origin * BLOCK as isize)?;
        Some(Address::new(Memory::L1, offset))
    }

    /// Whether the last fractal of so many rows is the last of the patches, which may be partial.
    fn covers_last_rows(&self, rows: usize) -> bool {
        self.start[0] + round_up(rows, FRACTAL) >= self.down.outputs() * self.across.outputs()
    }
}
