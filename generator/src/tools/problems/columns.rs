//! The problem and the operands that a row of a table describes.

use catlass_runtime::{DType, text};

use super::cell::{FLAGS, filled, flag, is_like_a_type, quote, settle, settle_count};
use super::meaning::{Meaning, meanings};
use super::operands::NAMES;
use super::{Operands, Problem, Storage};
use crate::recipe::{AXES, K, M, N, OPERANDS};
use crate::tools::error::{Context, Result, bail, ensure, invalid};
use crate::tools::number;
use crate::tools::shape::{Details, Form, Sizes, assignment, shape};
use crate::tools::sheet::{Row, Sheet};

/// The axes of the rows and the columns of A, B and C.
const MATRIX_AXES: [[usize; 2]; 3] = [[M, K], [K, N], [M, N]];

/// What the columns of one table mean.
pub(crate) struct Columns {
    known: Vec<(usize, Meaning)>,
    /// Whether an operand that is not transposed is column-major, as in BLAS.
    is_column_major: bool,
    /// What the user should know of how the table is read.
    pub notes: Vec<String>,
}

impl Columns {
    pub fn of(sheet: &Sheet) -> Self {
        let mut columns =
            Self { known: meanings(sheet), is_column_major: false, notes: Vec::new() };
        let evidence = sheet.rows().filter_map(|row| columns.shows_column_major(row));
        columns.is_column_major = evidence.reduce(|all, next| all && next) == Some(true);
        columns.notes.extend(columns.is_column_major.then(|| {
            "the leading dimensions are those of column-major matrices, so `N` is read as col_major, as in BLAS".into()
        }));
        for &(column, meaning) in &columns.known {
            let is_set = |row| filled(row, column).is_some_and(|cell| flag(cell) != Some(false));
            let has_scheme = |row| filled(row, column).is_some_and(is_like_a_scheme);
            let is_unread = match meaning {
                Meaning::PerhapsType(_) => sheet.rows().any(has_scheme),
                _ => meaning == Meaning::Unread && sheet.rows().any(is_set),
            };
            columns.notes.extend(is_unread.then(|| {
                let title = sheet.title(column);
                format!("the column `{title}` is not read; the recipe gives the epilogue and `quant`, and columns such as `dtype`, `layout_b`, `batch` and `groups` the rest")
            }));
        }
        columns
    }

    /// A column that is named like an option of `details` overrides it. `m` stands in for that column.
    pub fn read(
        &self,
        row: Row,
        details: &Details,
        m: Option<usize>,
    ) -> Result<(Problem, Operands)> {
        let mut problem = Problem { shape: self.shape(row, m)?, details: options(row, details)? };
        let mut operands = self.operands(row)?;
        let sizes = &problem.shape.0[problem.shape.0.len() - 3..];
        for (side, pitch) in self.pitches(row)?.into_iter().enumerate() {
            let storage = &mut operands.storages[side];
            // Beside flags for A and B, C is not transposed.
            if side == 2 && pitch.is_some() && self.has(Meaning::Transposition(1)) {
                storage.is_transposed.get_or_insert(false);
            }
            let dense = storage.is_transposed.map(|is_transposed| line(sizes, side, is_transposed));
            let Some(pitch) = pitch.filter(|&pitch| Some(pitch) != dense) else { continue };
            // A leading dimension is no pitch between fractals.
            storage.is_blocked.get_or_insert(false);
            problem.details.pitches.retain(|(name, _)| name != OPERANDS[side]);
            problem.details.pitches.push((OPERANDS[side].to_owned(), pitch));
        }
        Ok((problem, operands))
    }

    fn with(&self, wanted: Meaning) -> impl Iterator<Item = usize> {
        self.known.iter().filter(move |(_, meaning)| *meaning == wanted).map(|&(column, _)| column)
    }

    fn has(&self, meaning: Meaning) -> bool {
        self.with(meaning).next().is_some()
    }

    fn shape(&self, row: Row, m: Option<usize>) -> Result<Sizes> {
        let size = |axis| {
            let size = row.whole(axis)?.or(m.filter(|_| axis == "m"));
            size.ok_or_else(|| invalid!("`{axis}` is empty"))
        };
        let Sizes(mut sizes) = match row.get("shape")? {
            Some(cell) => shape(cell).map_err(|how| invalid!("`shape` is `{cell}`; {how}"))?,
            None => Sizes(AXES.into_iter().map(size).collect::<Result<_>>()?),
        };
        match (self.batch(row)?, &sizes[..]) {
            (Some(batch), &[own, _, _, _]) => {
                ensure!(batch == own, "the batch is {batch}, but `shape` starts with {own}");
            }
            (None | Some(1), _) => {}
            (Some(batch), _) => sizes.insert(0, batch),
        }
        Ok(Sizes(sizes))
    }

    fn batch(&self, row: Row) -> Result<Option<usize>> {
        let mut batch = None;
        for column in self.with(Meaning::Batch).filter(|&column| filled(row, column).is_some()) {
            settle_count(&mut batch, row, column)?;
        }
        let operands_named_b = self.with(Meaning::Operand(1)).count();
        for column in self.with(Meaning::Operand(1)).filter(|_| !self.has(Meaning::Batch)) {
            let Some(cell) = filled(row, column) else { continue };
            if self.has(Meaning::Operand(0)) && operands_named_b == 1 {
                ensure!(
                    number::wholes(cell) == [None; 2],
                    "`B` is `{cell}` beside a column `A`, so it may be the batch or the operand; name it `batch`, or remove it"
                );
            } else if self.operand(cell, 1)?.is_none() {
                settle_count(&mut batch, row, column)?;
            }
        }
        Ok(batch)
    }

    fn pitches(&self, row: Row) -> Result<[Option<usize>; 3]> {
        let mut pitches = [None; 3];
        for (side, pitch) in pitches.iter_mut().enumerate() {
            for column in self.with(Meaning::Pitch(side)).filter(|&it| filled(row, it).is_some()) {
                settle_count(pitch, row, column)?;
            }
        }
        // Benchmarks take 0 for a dense matrix.
        Ok(pitches.map(|pitch| pitch.filter(|&pitch| pitch > 0)))
    }

    /// Whether the row's leading dimensions belong to column-major matrices, if they tell.
    fn shows_column_major(&self, row: Row) -> Option<bool> {
        let pitches = self.pitches(row).ok().filter(|pitches| *pitches != [None; 3])?;
        let Sizes(shape) = self.shape(row, None).ok()?;
        let storages = self.operands(row).ok()?.storages;
        // Only a flag leaves the convention open; a layout's name does not.
        let is_flag = |side: usize| {
            storages[side].is_blocked.is_none() && storages[side].is_transposed.is_some()
        };
        let [as_rows, as_columns] = [false, true].map(|is_column_major| {
            let spare = |side: usize| {
                let is_transposed = (storages[side].is_transposed == Some(true)) != is_column_major;
                let dense = line(&shape[shape.len() - 3..], side, is_transposed);
                pitches[side].unwrap_or(dense).checked_sub(dense)
            };
            Some([spare(0)?, spare(1)?, spare(2)?] == [0; 3])
        });
        // A reading that fits beats one that does not, and a dense one beats a padded one. One or two
        // leading dimensions may be dense by chance.
        let is_telling = as_rows.is_none() || as_columns.is_none() || !pitches.contains(&None);
        (is_flag(0) && is_flag(1) && is_telling && as_rows != as_columns)
            .then_some(as_columns > as_rows)
    }

    fn operands(&self, row: Row) -> Result<Operands> {
        let mut operands = Operands::default();
        operands.storages[2].is_transposed = self.is_column_major.then_some(true);
        for &(column, meaning) in &self.known {
            let Some(cell) = filled(row, column) else { continue };
            self.take(cell, meaning, &mut operands).with_context(|| quote(row, column))?;
        }
        Ok(operands)
    }

    fn take(&self, cell: &str, meaning: Meaning, operands: &mut Operands) -> Result<()> {
        let mut storages = [Storage::default(); 3];
        match meaning {
            Meaning::Batch | Meaning::Pitch(_) | Meaning::Unread => {}
            Meaning::PerhapsType(_) if !is_like_a_type(cell) => {}
            Meaning::Type(side) | Meaning::PerhapsType(side) => {
                let dtype = side.map_or(&mut operands.dtype, |side| &mut operands.dtypes[side]);
                settle(dtype, Some(cell.parse()?))?;
            }
            Meaning::Operand(side) => {
                let (dtype, storage) = self.operand(cell, side)?.unwrap_or_default();
                settle(&mut operands.dtypes[side], dtype)?;
                storages[side] = storage;
            }
            Meaning::Layout(Some(side)) => storages[side] = self.layout(cell, side)?,
            Meaning::Layout(None) => storages = self.layouts(cell)?,
            Meaning::PerhapsLayout => storages = self.layouts(cell).unwrap_or(storages),
            Meaning::Transpositions => match flag(cell) {
                Some(false) => {}
                Some(true) => bail!(
                    "it does not say which operand is transposed; name the column `trans_a` or `trans_b`"
                ),
                None => storages = self.layouts(cell)?,
            },
            Meaning::Transposition(side) => {
                storages[side] = self.transposed(flag(cell).context(FLAGS)?);
            }
            Meaning::Bias => {
                // A bias that is there may be given by its length or its type.
                let is_described = is_like_a_type(cell) || number::wholes(cell) != [None; 2];
                let has_bias = flag(cell).or(is_described.then_some(true)).context(FLAGS)?;
                settle(&mut operands.has_bias, Some(has_bias))?;
            }
        }
        for (side, (known, storage)) in operands.storages.iter_mut().zip(storages).enumerate() {
            let clash = || format!("another column gives {} another layout", NAMES[side]);
            *known = known.and(storage).with_context(clash)?;
        }
        Ok(())
    }

    fn transposed(&self, is_transposed: bool) -> Storage {
        Storage::transposed(is_transposed != self.is_column_major)
    }

    fn layout(&self, name: &str, side: usize) -> Result<Storage> {
        Storage::named(name, self.has(Meaning::Transposition(side)))
            .context("write row_major, col_major, zn, nz or ND; or nchw, nhwc or nc1hwc0")
    }

    /// One layout for all, one that only B can have, or a letter for each as in `NT` and `rcr`.
    fn layouts(&self, cell: &str) -> Result<[Storage; 3]> {
        let (letters, mut storages) = (text::fold(cell), [Storage::default(); 3]);
        let is_of = |pair: [char; 2]| {
            (2..=3).contains(&letters.len()) && letters.chars().all(|c| pair.contains(&c))
        };
        if is_of(['n', 't']) || is_of(['r', 'c']) {
            for (side, letter) in letters.chars().enumerate() {
                storages[side] = match letter {
                    'n' | 't' => self.transposed(letter == 't'),
                    _ => self.layout(&letter.to_string(), side)?,
                };
            }
        } else {
            storages[1] = self.layout(cell, 1).context("it is not a letter for each, as in NT")?;
            if storages[1].is_image || storages[1].is_blocked == Some(false) {
                storages = [storages[1]; 3];
            }
        }
        Ok(storages)
    }

    /// A type, a layout, or both as in `f16:row`. `None` for a cell that is about something else.
    fn operand(&self, cell: &str, side: usize) -> Result<Option<(Option<DType>, Storage)>> {
        Ok(match cell.split_once(':').filter(|_| !cell.contains("::")) {
            Some((dtype, layout)) if is_like_a_type(dtype) => {
                Some((Some(dtype.parse()?), self.layout(layout, side)?))
            }
            _ if is_like_a_type(cell) => Some((Some(cell.parse()?), Storage::default())),
            _ => self.layout(cell, side).ok().map(|storage| (None, storage)),
        })
    }
}

/// Whether a cell names a quantisation as `W8A8` and `w4a16` do.
fn is_like_a_scheme(cell: &str) -> bool {
    matches!(
        text::fold(cell).as_bytes(),
        [b'w', b'0'..=b'9', b'a', ..] | [b'a', b'0'..=b'9', .., b'w', b'0'..=b'9']
    )
}

/// The elements in one contiguous line of a matrix.
fn line(sizes: &[usize], side: usize, is_transposed: bool) -> usize {
    sizes[MATRIX_AXES[side][usize::from(!is_transposed)]]
}

/// `details` with the options that the row has columns for.
fn options(row: Row, details: &Details) -> Result<Details> {
    let mut details = details.clone();
    let misread = |column: &str, cell: &str, how: String| invalid!("`{column}` is `{cell}`; {how}");
    let read = |column, form: Form, sizes: &mut Option<Sizes>| -> Result<()> {
        if let Some(cell) = row.get(column)? {
            *sizes = Some(form.parse(cell).map_err(|how| misread(column, cell, how))?);
        }
        Ok(())
    };
    read("group_count", Form::GROUPS, &mut details.groups)?;
    read("groups", Form::GROUPS, &mut details.groups)?;
    read("filter", Form::FILTER, &mut details.filter)?;
    read("stride", Form::STRIDE, &mut details.stride)?;
    read("padding", Form::PADDING, &mut details.padding)?;
    read("dilation", Form::STRIDE, &mut details.dilation)?;
    details.kv_heads = row.whole("kv_heads")?.or(details.kv_heads);
    if let Some(cell) = row.get("pitch")? {
        let pitches = cell.split(',').map(assignment).collect::<Result<_, _>>();
        details.pitches = pitches.map_err(|how| misread("pitch", cell, how))?;
    }
    Ok(details)
}
