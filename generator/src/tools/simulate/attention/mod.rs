//! Attention at one shape: its request, its lists, and a launch with values.

mod reference;

use catlass_runtime::boost_comm::{Call, Options, Request};
use catlass_runtime::kernel::gemm::attention::{BLOCK_TABLE, FLASH_ATTENTION, LENGTHS};
use catlass_runtime::{DType, Device, Tensor, TensorDesc};

pub(super) use self::reference::compare;
use super::reference::Values;
use super::{Files, fill};
use crate::recipe::{Attention, Recipe};
use crate::tools::error::{Result, bail, ensure};
use crate::tools::shape::{Details, Sizes, check_names, lookup};

pub(super) const INPUTS: [&str; 3] = ["q", "k", "v"];

/// The options that `--set` gives.
pub(super) const NUMBERS: [&str; 2] = ["scale", "softcap"];

/// The batch, heads, queries and keys, where neither `--shape` nor a file gives one.
const DEFAULT_SIZES: [usize; 4] = [1, 8, 256, 1024];

/// Sequences of equal length, whose queries are their last tokens.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sequences {
    pub recipe: Attention,
    pub batch: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub queries: usize,
    pub keys: usize,
}

impl Sequences {
    /// The sizes on which the options and the input files agree.
    pub(super) fn infer(
        recipe: Attention,
        shape: Option<&Sizes>,
        details: &Details,
        files: &Files,
    ) -> Result<Self> {
        check_names("--input", files, &INPUTS)?;
        check_names("--pitch", &details.pitches, &[])?;
        ensure!(
            details.groups.is_none() && !details.is_for_conv(),
            "attention takes --kv-heads, and no option of a grouped GEMM or of a convolution"
        );
        let given = match shape.map(|Sizes(sizes)| <[usize; 4]>::try_from(&sizes[..])) {
            Some(Err(_)) => {
                bail!("attention takes its shape as BxHxQxKV: sequences, heads, queries and keys")
            }
            given => given.and_then(Result::ok),
        };
        let [q, k, v] = INPUTS.map(|name| lookup(files, name).map(|file| file.shape()));
        let k = k.or(v);
        let of = |shape: &Option<Vec<usize>>, axis: usize| {
            shape.as_ref().filter(|it| it.len() == 4).map(|it| it[axis])
        };
        let found = [of(&q, 0).or(of(&k, 0)), of(&q, 1).or(of(&k, 1)), of(&q, 2), of(&k, 2)];
        let [batch, heads, queries, keys] =
            given.unwrap_or(std::array::from_fn(|axis| found[axis].unwrap_or(DEFAULT_SIZES[axis])));
        let kv_heads = details.kv_heads.or(of(&k, 1)).unwrap_or(heads.max(1));
        let sequences = Self { recipe, batch, heads, kv_heads, queries, keys };
        for (name, wanted) in INPUTS.into_iter().zip(sequences.shapes()) {
            if let Some(file) = lookup(files, name).filter(|file| file.shape() != wanted) {
                bail!(
                    "`{name}` must be {wanted:?}, as [batch, heads, tokens, d], but {file} is {:?}",
                    file.shape()
                );
            }
        }
        ensure!(i32::try_from(keys).is_ok(), "a sequence has fewer than 2^31 keys, not {keys}");
        Ok(sequences)
    }

    /// Those of q, k and v, with no pages.
    pub(super) fn shapes(self) -> [[usize; 4]; 3] {
        let Self {
            recipe: Attention { head, value_head, .. },
            batch,
            heads,
            kv_heads,
            queries,
            keys,
        } = self;
        [
            [batch, heads, queries, head],
            [batch, kv_heads, keys, head],
            [batch, kv_heads, keys, value_head],
        ]
    }

    /// The pages of each sequence, if the cache has any.
    fn pages(self) -> Option<usize> {
        self.recipe.page.map(|page| self.keys.div_ceil(page))
    }

    pub(super) fn request(self, recipe: &Recipe, options: Options) -> Result<Request> {
        let mut shapes = self.shapes();
        if let Some((page, pages)) = self.recipe.page.zip(self.pages()) {
            for cache in &mut shapes[1..] {
                (cache[0], cache[2]) = (self.batch.saturating_mul(pages).max(1), page);
            }
        }
        let inputs = shapes.map(|shape| TensorDesc::new(recipe.dtypes[0], shape)).into();
        let mut request = Request::new(&FLASH_ATTENTION, &recipe.soc, inputs, options)?;
        request.output = TensorDesc::new(recipe.dtypes[2], request.output.shape());
        // Without lengths, the operator's causal queries would be the first tokens.
        if self.recipe.is_causal || self.recipe.page.is_some() {
            request
                .named_inputs
                .push((LENGTHS.to_owned(), TensorDesc::new(DType::I32, [self.batch])));
        }
        let table = self.pages().map(|pages| TensorDesc::new(DType::I32, [self.batch, pages]));
        request.named_inputs.extend(table.map(|table| (BLOCK_TABLE.to_owned(), table)));
        Ok(request)
    }

    /// Adds the lengths and the block table to a call whose other tensors are allocated.
    pub(super) fn add_lists(
        self,
        npu: &mut Device,
        request: &Request,
        mut call: Call,
    ) -> Result<Call> {
        if request.named_input(LENGTHS).is_some() {
            call = call
                .input(LENGTHS, &npu.upload(&vec![self.keys as i32; self.batch], [self.batch])?);
        }
        if let Some(pages) = self.pages() {
            let table = Vec::from_iter(self.table().into_iter().map(|page| page as i32));
            call = call.input(BLOCK_TABLE, &npu.upload(&table, [self.batch, pages])?);
        }
        Ok(call)
    }

    /// Where each page of each sequence lies. They are scattered, as in a cache that has been in use.
    fn table(self) -> Vec<usize> {
        let mut table = Vec::from_iter(0..self.batch * self.pages().unwrap_or(0));
        fastrand::Rng::with_seed(0).shuffle(&mut table);
        table
    }

    /// Writes the keys or the values of whole sequences to their pages. NaN fills what no sequence uses.
    pub(super) fn scatter(self, npu: &mut Device, cache: &Tensor, values: &Values) -> Result<()> {
        let pages = self.pages().unwrap_or(0);
        fill::with(npu, cache, false, || f64::NAN)?;
        for (index, place) in self.table().into_iter().enumerate() {
            let first = index % pages * cache.shape()[2];
            let tokens = first..self.keys.min(first + cache.shape()[2]);
            let page = cache.narrow(0, place..place + 1)?.narrow(2, 0..tokens.len())?;
            let part = values.slice(ndarray::s![index / pages, .., tokens, ..]);
            let mut part = part.iter().copied();
            fill::with(npu, &page, false, || part.next().unwrap_or_default())?;
        }
        Ok(())
    }

    /// The keys that a query sees.
    fn seen_by(self, query: usize) -> usize {
        if self.recipe.is_causal {
            (query + 1 + self.keys).saturating_sub(self.queries)
        } else {
            self.keys
        }
    }

    /// Two for each product of a query with a key that it sees, and of that key's weight with its value.
    pub(super) fn flops(self) -> f64 {
        let [queries, keys] = [self.queries, self.keys].map(|count| count as f64);
        let seeing = queries.min(keys);
        let pairs = if self.recipe.is_causal {
            seeing * (keys - (seeing - 1.0) / 2.0)
        } else {
            queries * keys
        };
        2.0 * self.batch as f64
            * self.heads as f64
            * pairs
            * (self.recipe.head + self.recipe.value_head) as f64
    }
}
