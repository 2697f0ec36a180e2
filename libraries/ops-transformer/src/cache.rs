//! The paged KV cache: locating a sequence's tokens, and the operator that writes them.

use catlass_ops_base::{CopyRing, Op, Ub, Workers, is_row_major, read_as};
use catlass_runtime::boost_comm::{
    OpType, Operands, Options, Request, Signature, Tiling, TilingStrategy,
};
use catlass_runtime::kernel::gemm::attention::{bind_lengths, check_per_sequence};
use catlass_runtime::kernel::{Core, Global, Indices, Launch};
use catlass_runtime::{Order, Result, Tensor, TensorDesc};

/// `KvCacheWrite(cache, x, block_table, lengths)`: stores `x`, of shape [batch, heads, tokens, d],
/// as the last tokens of each sequence. The cache has shape [blocks, heads, tokens per block, d],
/// and is updated in place.
const KV_CACHE_WRITE: Signature = Signature::new(
    "KvCacheWrite",
    OpType::Transformer,
    &["cache", "x", "block_table", "lengths"],
    infer,
)
.updating_first_input();

pub(crate) const KERNEL: Op = Op::new("kv_cache_write", KV_CACHE_WRITE, tile).checking(|request| {
    let cache = &request.inputs[0];
    let suits = is_row_major(cache) && cache.is_plain();
    suits.then_some(()).ok_or_else(|| "it takes a cache whose rows are contiguous".into())
});

/// A block table, as a core reads it.
#[derive(Clone, Copy)]
pub(crate) struct Pages {
    table: Indices,
    width: usize,
    heads: usize,
    tokens: usize,
}

impl Pages {
    pub fn bind(launch: &mut Launch, table: &Tensor, cache: &[usize]) -> Result<Self> {
        let (width, table) = (table.shape()[1], launch.table("block_table", table, cache[0])?);
        Ok(Self { table, width, heads: cache[1], tokens: cache[2] })
    }

    /// Locates one head of a sequence's token. Returns its page, its row in the page, and the
    /// number of rows from there to the page's end.
    pub fn find(
        self,
        core: &mut Core,
        cache: Global,
        [sequence, head, token]: [usize; 3],
    ) -> (Global, [usize; 2]) {
        let block = core.index(self.table, sequence * self.width + token / self.tokens);
        let place = token % self.tokens;
        (core.matrix(cache, block * self.heads + head), [place, self.tokens - place])
    }
}

fn infer(inputs: &[TensorDesc], _: &Options) -> Result<TensorDesc, String> {
    let (cache, x) = (&inputs[0], &inputs[1]);
    match (cache.shape(), x.shape()) {
        (&[(1..), heads, tokens @ (1..), d], &[batch, its_heads, new, its_d])
            if (cache.dtype(), heads, d) == (x.dtype(), its_heads, its_d) =>
        {
            check_per_sequence("block_table", &inputs[2], batch, 2)?;
            check_per_sequence("lengths", &inputs[3], batch, 1)?;
            let room = inputs[2].shape()[1].saturating_mul(tokens);
            let full = || format!("`block_table` has room for {room} tokens, but x has {new}");
            (new <= room).then(|| cache.clone()).ok_or_else(full)
        }
        _ => Err(format!(
            "the cache must be [blocks, heads, tokens, d] and x [batch, heads, tokens, d], of one type; not {cache} and {x}"
        )),
    }
}

fn tile(_: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let [cache, x, table, lengths] = [0, 1, 2, 3].map(|index| operands.inputs[index].clone());
    let [batch, heads, new, d] = [0, 1, 2, 3].map(|axis| x.shape()[axis]);
    if x.desc().elements() == 0 {
        return Ok(());
    }
    let x = read_as(tiling, &x, x.shape(), is_row_major)?;
    let (workers, copy_ring) =
        (Workers::of(tiling), CopyRing::new(&mut Ub::default(), x.dtype(), d));
    let tasks = TilingStrategy::new([batch, heads, new]).at_most([1, 1, copy_ring.tile()[0]]);
    tiling.launch(&copy_ring.tile()[..1], move |dispatch| {
        let mut launch = workers.launch("KvCacheWrite", tasks);
        let room = table.shape()[1] * cache.shape()[2];
        let lengths =
            bind_lengths(&mut launch, "lengths", &dispatch.tensor(&lengths)?, [new, room]);
        let pages = Pages::bind(&mut launch, &dispatch.tensor(&table)?, cache.shape())?;
        let x = launch.input("x", &dispatch.tensor(&x)?, Order::RowMajor)?;
        let cache = launch.output("cache", &dispatch.tensor(&cache)?, Order::RowMajor)?;
        launch.on_vector(move |core| {
            copy_ring.around(core, |core| {
                for task in Workers::share(core, tasks) {
                    let ([sequence, head, mut row], end) =
                        (task.start, task.start[2] + task.size[2]);
                    let (before, x) = (
                        core.index(lengths, sequence) - new,
                        core.matrix(x, sequence * heads + head),
                    );
                    while row < end {
                        let (page, [place, room]) =
                            pages.find(core, cache, [sequence, head, before + row]);
                        let rows = room.min(end - row);
                        copy_ring.copy(
                            core,
                            page.block(place, 0, rows, d),
                            x.block(row, 0, rows, d),
                        );
                        row += rows;
                    }
                }
            });
        });
        Ok(launch)
    });
    Ok(())
}
