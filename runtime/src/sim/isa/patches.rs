//! The 3-D load, which turns an image in L1 into the matrix of its patches (im2col).

use std::fmt;
use std::ops::Range;

use catlass_base::isa::Form;
use catlass_base::soc::square_side;
use catlass_base::space::{BLOCK, round_up};
use catlass_base::{FRACTAL, Layout, Pipe, Soc};

use super::{
    Access, Address, Axis, Bursts, Declared, Demand, FRACTAL_BYTES, Field, Memory, Mnemonic,
    Number, Squares, Stride, U8, U16, Use, fields, rule, switches,
};

/// How a filter moves along one side of an image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sweep {
    /// The image's pixels.
    pub size: u32,
    /// The pixels of padding before them, and after them.
    pub padding: [u32; 2],
    /// The filter's taps.
    pub filter: u32,
    /// The pixels from one patch to the next.
    pub stride: u32,
    /// The pixels from one tap to the next.
    pub dilation: u32,
}

impl Sweep {
    /// Each of `size` pixels, once.
    pub const fn plain(size: u32) -> Self {
        Self { size, padding: [0; 2], filter: 1, stride: 1, dilation: 1 }
    }

    /// The number of places that the filter takes.
    #[inline]
    pub(crate) fn outputs(self) -> usize {
        let padded = self.size + self.padding[0] + self.padding[1];
        let room = padded.checked_sub((self.filter - 1) * self.dilation + 1);
        room.map_or(0, |room| (room / self.stride + 1) as usize)
    }

    /// The pixel under a tap. In the padding it is negative, or at least `size`.
    #[inline(always)]
    fn under(self, output: usize, tap: usize) -> isize {
        (output * self.stride as usize + tap * self.dilation as usize) as isize
            - self.padding[0] as isize
    }

    #[inline(always)]
    fn holds(self, pixel: isize) -> bool {
        (0..self.size as isize).contains(&pixel)
    }
}

/// Loads part of the patches of an image, which lies in L1 as C1 × H × W × C0.
///
/// The patches have a row for each output pixel. Their columns go through the filter's taps for the
/// first 32 bytes of channels, then for the next 32 bytes, and so on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Load3d {
    /// The target, which gets a dense matrix of whole fractals.
    pub to: Address,
    /// The image.
    pub from: Address,
    /// The elements' type.
    pub number: Number,
    /// The image's height, and the filter's way down it.
    pub down: Sweep,
    /// The image's width, and the filter's way across it.
    pub across: Sweep,
    /// The image's channels.
    pub channel_size: u32,
    /// The first row of the patches.
    pub m_start: u32,
    /// Their first column.
    pub k_start: u32,
    /// The number of rows.
    pub m_extension: u32,
    /// The number of columns.
    pub k_extension: u32,
    /// Whether L0A gets the transpose. L0B's fractals are always transposed.
    pub en_transpose: bool,
    /// What the padding holds: one element, repeated to fill four bytes.
    pub pad_value: u32,
    /// How many instructions it stands for. Each starts `m_extension` rows after the last.
    pub count: u32,
    /// The bytes from the target of one to that of the next.
    pub step: u32,
}

/// Where the elements of one block of the patches go.
pub(crate) struct Place {
    /// The offset of the first. Unless the load transposes, the others follow it.
    pub first: usize,
    /// The first one's line in its fractal, and the bytes from one band to the next.
    line: usize,
    band: usize,
}

impl Place {
    /// The offset of an element, if the load transposes.
    pub fn of(&self, element: usize) -> usize {
        let line = self.line + element;
        self.first - self.line * BLOCK + line / FRACTAL * self.band + line % FRACTAL * BLOCK
    }
}

impl Load3d {
    pub(crate) fn transposes(&self) -> bool {
        self.en_transpose || self.to.memory == Memory::L0b
    }

    fn taps(&self) -> usize {
        (self.down.filter * self.across.filter) as usize
    }

    /// The bytes from one block of channels to the next.
    #[inline]
    fn plane_bytes(&self) -> usize {
        self.down.size as usize * self.across.size as usize * BLOCK
    }

    /// The blocks of columns that it loads.
    #[inline]
    pub(crate) fn column_blocks(&self) -> Range<usize> {
        let (width, first) = (self.number.per_block(), self.k_start as usize);
        first / width..(first + self.k_extension as usize).div_ceil(width)
    }

    /// The bands of 16 lines in one instruction's target, and its strips.
    #[inline]
    pub(crate) fn target_fractals(&self) -> [usize; 2] {
        let [m, k] = [self.m_extension, self.k_extension].map(|size| size as usize);
        if !self.transposes() {
            return [m.div_ceil(FRACTAL), self.column_blocks().len()];
        }
        let side = square_side(self.number.bits());
        [round_up(k, side) / FRACTAL, round_up(m, side) / self.number.per_block()]
    }

    /// The bytes from one band of the target to the next, and from one strip to the next.
    pub(crate) fn target_steps(&self, l0a: Layout) -> [usize; 2] {
        let [bands, strips] = self.target_fractals();
        if self.to.memory == Memory::L0a && l0a == Layout::Zz {
            [strips * FRACTAL_BYTES, FRACTAL_BYTES]
        } else {
            [FRACTAL_BYTES, bands * FRACTAL_BYTES]
        }
    }

    /// For one block of columns, the offset in L1 of each row's 32 bytes, from row `first` on; or
    /// `None` for padding.
    #[inline]
    fn sources(&self, first: usize, block: usize) -> impl Iterator<Item = Option<usize>> {
        let Self { down, across, .. } = *self;
        let (plane, tap) = (block / self.taps(), block % self.taps());
        let (start, taps) = (self.from.offset + plane * self.plane_bytes(), across.filter as usize);
        let (tap, [high, wide]) = ([tap / taps, tap % taps], [down.outputs(), across.outputs()]);
        let mut next = [first / wide, first % wide];
        std::iter::repeat_with(move || {
            let [row, col] = next;
            next = if col + 1 == wide { [row + 1, 0] } else { [row, col + 1] };
            let (y, x) = (down.under(row, tap[0]), across.under(col, tap[1]));
            let is_inside = row < high && down.holds(y) && across.holds(x);
            is_inside.then(|| start + (y as usize * across.size as usize + x as usize) * BLOCK)
        })
    }

    /// Visits each block of 32 bytes that it loads: its offset in L1 unless it is padding, and its place.
    #[inline]
    pub(crate) fn for_each_block(&self, l0a: Layout, mut visit: impl FnMut(Option<usize>, Place)) {
        let ([band, strip], rows) = (self.target_steps(l0a), self.m_extension as usize);
        let (width, size) = (self.number.per_block(), self.number.bytes(1));
        for instruction in 0..self.count as usize {
            let start = self.to.offset + instruction * self.step as usize;
            for (index, block) in self.column_blocks().enumerate() {
                let sources = self.sources(self.m_start as usize + instruction * rows, block);
                for (row, source) in sources.take(rows).enumerate() {
                    let (line, within) = match self.transposes() {
                        false => (row, index * strip),
                        true => (index * width, row / width * strip + row % width * size),
                    };
                    let first = start + line / FRACTAL * band + line % FRACTAL * BLOCK + within;
                    visit(source, Place { first, line: line % FRACTAL, band });
                }
            }
        }
    }

    /// The load as squares, if it only transposes whole strips of a matrix.
    pub(crate) fn squares(&self, l0a: Layout) -> Option<Squares> {
        let (bits, width) = (self.number.bits(), self.number.per_block());
        let (side, blocks) = (square_side(bits), self.column_blocks());
        let is_plain = [self.down, self.across].iter().all(|it| *it == Sweep::plain(it.size));
        let wide = side / width;
        if !(self.transposes() && is_plain && self.count == 1 && blocks.len().is_multiple_of(wide))
        {
            return None;
        }
        let ([band, strip], plane) = (self.target_steps(l0a), self.plane_bytes());
        let high = side / FRACTAL;
        let strides = [
            Stride::new((blocks.len() / wide) as u32, high * band, wide * plane),
            Stride::new(self.m_extension.div_ceil(side as u32), wide * strip, side * BLOCK),
            Stride::ONE,
        ];
        let from = self.from.plus(blocks.start * plane + self.m_start as usize * BLOCK);
        let first = Bursts { to: self.to, from, bytes: FRACTAL_BYTES, strides };
        let [to_step, from_step] = if wide > 1 { [strip, plane] } else { [band, FRACTAL_BYTES] };
        Some(Squares { first, bits, to_step, from_step })
    }

    /// In each block of channels, the pixels from the first that it reads to the last.
    #[inline]
    pub(crate) fn source(&self) -> Option<Access> {
        let (Self { down, across, .. }, taps, blocks) = (*self, self.taps(), self.column_blocks());
        let planes = blocks.start / taps..blocks.end.div_ceil(taps);
        let [first_tap, last_tap] = match planes.len() {
            1 => [blocks.start % taps, (blocks.end - 1) % taps],
            _ => [0, taps - 1],
        };
        let (wide, filter) = (across.outputs(), across.filter as usize);
        let under = |row: usize, tap: usize| {
            [down.under(row / wide, tap / filter), across.under(row % wide, tap % filter)]
        };
        let end = self.m_start as usize + self.m_extension as usize * self.count as usize;
        let first = under(self.m_start as usize, first_tap);
        let last = under(end.min(wide * down.outputs()) - 1, last_tap);
        if last[0] < 0 || first[0] >= down.size as isize {
            return None;
        }
        let (height, width) = (down.size as isize, across.size as isize);
        let nearest = |[y, x]: [isize; 2]| {
            (y * width + x.clamp(0, width - 1)).clamp(0, height * width - 1) as usize
        };
        let (first, last) = (nearest(first), nearest(last));
        let start = self.from.plus(planes.start * self.plane_bytes() + first * BLOCK);
        let pixels = Access::new(start, (last + 1 - first) * BLOCK, Use::Read);
        Some(pixels.along([Axis::new(planes.len(), self.plane_bytes())]))
    }

    #[inline]
    pub(crate) fn target(&self) -> Access {
        let [bands, strips] = self.target_fractals();
        let run = Axis::new(self.count as usize, self.step as usize);
        Access::new(self.to, bands * strips * FRACTAL_BYTES, Use::Write).along([run])
    }
}

impl Declared for Load3d {
    fn name(&self) -> &'static str {
        "Load3D"
    }

    fn pipe(&self, _: &Soc) -> Pipe {
        Pipe::Mte1
    }

    fn count(&self) -> u32 {
        self.count
    }

    fn is_empty(&self) -> bool {
        let Self { down, across, channel_size, m_extension, k_extension, count, .. } = *self;
        let sides = [down.size, across.size, down.filter, across.filter];
        sides.contains(&0) || [channel_size, m_extension, k_extension, count].contains(&0)
    }

    #[inline]
    fn needs(&self, soc: &Soc, mut visit: impl FnMut(Mnemonic, Form)) {
        // The first version loads one band of fractals along k.
        let path = Form::Path(self.from.memory, self.to.memory);
        let is_band = self.m_extension as usize <= FRACTAL && !self.transposes();
        let is_v1 = is_band && soc.has(Mnemonic::Load3Dv1, path);
        visit(if is_v1 { Mnemonic::Load3Dv1 } else { Mnemonic::Load3Dv2 }, path);
    }

    #[inline]
    fn fields(&self, mut visit: impl FnMut(Field)) {
        let (Self { down, across, .. }, most) = (self, 32767);
        let skipped = self.m_extension.saturating_mul(self.count.saturating_sub(1));
        fields! { visit;
            "l1H": down.size, 0..=most;
            "l1W": across.size, 0..=most;
            "channelSize": self.channel_size, 0..=U16;
            "mStartPt": self.m_start, 0..=most - skipped.min(most);
            "kStartPt": self.k_start, 0..=U16;
            "mExtension": self.m_extension, 0..=U16;
            "kExtension": self.k_extension, 0..=U16;
            "filterH": down.filter, 0..=511;
            "filterW": across.filter, 0..=511;
            "strideH": down.stride, 1..=63;
            "strideW": across.stride, 1..=63;
            "dilationFilterH": down.dilation, 1..=U8;
            "dilationFilterW": across.dilation, 1..=U8;
            "padTop": down.padding[0], 0..=U8;
            "padBottom": down.padding[1], 0..=U8;
            "padLeft": across.padding[0], 0..=U8;
            "padRight": across.padding[1], 0..=U8;
        }
    }

    fn rules(&self, soc: &Soc) -> Result<(), String> {
        let (number, width) = (self.number, self.number.per_block());
        rule!(number.bits() <= 32, "no load moves {number}");
        let narrowest = if soc.l0a_layout() == Layout::Zn { 8 } else { 16 };
        rule!(
            !self.transposes() || number.bits() >= narrowest,
            "Load3D does not transpose {number} on {}",
            soc.name()
        );
        rule!(
            (self.channel_size as usize).is_multiple_of(width),
            "the simulator only takes a channelSize that is a multiple of {width}"
        );
        rule!((self.k_start as usize).is_multiple_of(width), "kStartPt is a multiple of {width}");

        let rows = self.down.outputs() * self.across.outputs();
        let cols = self.channel_size as usize * self.taps();
        let [m, k] = [self.m_extension, self.k_extension].map(|size| size as usize);
        let (first, k_end) = (self.m_start as usize, self.k_start as usize + k);
        let last = first + m * (self.count as usize - 1);
        rule!(
            last < rows && last + m < rows + FRACTAL && k_end <= cols,
            "it reaches past the {rows}×{cols} patches of the image"
        );
        rule!(
            k.is_multiple_of(width) || k_end + width > cols,
            "kExtension is a multiple of {width}, unless it covers the last columns"
        );
        rule!(
            m.is_multiple_of(FRACTAL)
                || number.bits() == 32
                || first + round_up(m, FRACTAL) >= rows,
            "mExtension is a multiple of {FRACTAL}, unless it covers the last rows"
        );
        Ok(())
    }

    #[inline]
    fn accesses(&self, mut visit: impl FnMut(Access)) {
        self.source().into_iter().for_each(&mut visit);
        visit(self.target());
    }

    /// The vendor's rule: it slows with the stride, and with the output rows that a fractal spans.
    fn demand(&self) -> Demand {
        const WORST: usize = 16;
        let (stride, wide) = (self.across.stride as usize, self.across.outputs());
        let rows = FRACTAL.div_ceil(wide).min(self.down.outputs());
        let spans = if rows > 1 { rows } else { 0 };
        let halves = if stride.is_power_of_two() { 2 * stride + spans } else { WORST };
        let (bytes, slowdown) = (self.target().total_bytes(), halves.min(WORST) as f64 / 2.0);
        Demand::Bytes { into: self.to.memory, bytes, slowdown }
    }

    fn modes(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ", {}", self.number)?;
        switches(f, &[(self.en_transpose, "enTranspose")])
    }
}
