//! What the host tells a device about one pass: where its tokens lie, which keys they see, and in an estimate
//! which experts they go to.

use std::collections::HashMap;
use std::ops::Range;

use catlass_models::{Routing, Span};
use catlass_runtime::boost_comm::BlockPool;
use catlass_runtime::{DType, Device, Tensor, TensorDesc};

use crate::Result;
use crate::network::{Phase, Place};

/// The page size of vLLM's Ascend backend.
pub(crate) const PAGE_TOKENS: usize = 128;

/// One pass, as all devices see it.
pub(crate) struct Work<'a> {
    /// The new tokens, which each sequence has.
    pub ids: &'a [u32],
    pub sequences: Range<u64>,
    /// The positions of those tokens.
    pub new: Range<usize>,
    pub window: Option<Span>,
    pub routing: Option<Routing>,
}

impl Work<'_> {
    pub fn phase(&self) -> Phase {
        Phase {
            sequences: self.sequences.clone().count(),
            tokens: self.new.len(),
            has_past: self.new.start > 0,
            has_window: self.window.is_some(),
            expert_rows: self.routing.as_ref().map(|it| it.sizes.iter().sum()),
        }
    }

    pub fn upload(&self, npu: &mut Device, pool: &BlockPool) -> Result<HashMap<Place, Tensor>> {
        let Phase { sequences, tokens, .. } = self.phase();
        let [table, lengths] = pool.tables(npu, &Vec::from_iter(self.sequences.clone()))?;
        let mut places =
            HashMap::from([(Place::Positions, indices(npu, self.new.clone(), &[1, tokens])?)]);
        match self.window {
            None | Some(Span::Full) => {}
            Some(span @ (Span::Sliding(_) | Span::Chunked(_))) => {
                places.extend(self.masked(npu, &table, span)?)
            }
            Some(Span::Selected(keys)) => places.extend(self.selected(npu, keys)?),
        }
        if let Some(Routing { chosen, sizes }) = &self.routing {
            let ends =
                sizes.iter().scan(0, |end, size| Some(*end + size).inspect(|&next| *end = next));
            let shape = [sequences * tokens, chosen.len() / (sequences * tokens)];
            places.insert(Place::Chosen, indices(npu, chosen.iter().copied(), &shape)?);
            places.insert(Place::GroupList, indices(npu, ends, &[sizes.len()])?);
        }
        places.extend([(Place::Table, table), (Place::Lengths, lengths)]);
        Ok(places)
    }

    /// The pages that any new token can see, the number of keys in them, and the mask.
    fn masked(&self, npu: &mut Device, table: &Tensor, span: Span) -> Result<[(Place, Tensor); 3]> {
        let (new, sequences) = (&self.new, table.shape()[0]);
        let pages = span.first_key(new.start) / PAGE_TOKENS..new.end.div_ceil(PAGE_TOKENS);
        let keys = pages.start * PAGE_TOKENS..pages.end * PAGE_TOKENS;
        let lengths =
            indices(npu, std::iter::repeat_n(new.end - keys.start, sequences), &[sequences])?;
        let mask = npu.empty(TensorDesc::new(DType::I8, [new.len(), keys.len()]))?;
        if npu.has_values() {
            let row = |query| keys.clone().map(move |key| i8::from(key >= span.first_key(query)));
            npu.write(&mask, &Vec::from_iter(new.clone().flat_map(row)))?;
        }
        Ok([
            (Place::WindowTable, table.narrow(1, pages)?),
            (Place::WindowLengths, lengths),
            (Place::WindowMask, mask),
        ])
    }

    /// Each token has keys of its own, so it gets a row of the table. As many adjacent keys stand for those that
    /// an indexer would select.
    fn selected(&self, npu: &mut Device, keys: usize) -> Result<[(Place, Tensor); 2]> {
        let (Phase { sequences, tokens, .. }, width) = (self.phase(), keys.div_ceil(PAGE_TOKENS));
        let rows = sequences * tokens;
        let first_page = |row: usize| (self.sequences.start as usize + row / tokens) * width;
        let pages = (0..rows).flat_map(|row| first_page(row)..first_page(row) + width);
        let lengths = (0..rows).map(|row| keys.min(self.new.start + row % tokens + 1));
        Ok([
            (Place::WindowTable, indices(npu, pages, &[rows, width])?),
            (Place::WindowLengths, indices(npu, lengths, &[rows])?),
        ])
    }
}

fn indices(
    npu: &mut Device,
    values: impl Iterator<Item = usize>,
    shape: &[usize],
) -> Result<Tensor> {
    Ok(npu.upload(&Vec::from_iter(values.map(|value| value as i32)), shape)?)
}
