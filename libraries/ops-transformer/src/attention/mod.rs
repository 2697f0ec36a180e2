//! `FlashAttention`: softmax(q kᵀ) v, without storing the whole score matrix.
//!
//! Each block (a cube core and its vector cores) takes some rows of q, and walks through their
//! visible keys in steps. In each step:
//!
//! 1. The cube core computes the scores.
//! 2. The vector cores turn the scores into weights, using a running maximum.
//! 3. The cube core multiplies the weights by v.
//! 4. The vector cores rescale the output accumulator and add that product.
//!
//! Only a few steps' scores exist at once, in a workspace ring that stays in L2.

mod cube;
mod scan;
mod sequences;
mod signature;
mod steps;
mod tainted;
mod tiling;
mod vector;

use catlass_ops_base::{Op, copy, floats, is_row_major, read_as, write_as};
use catlass_runtime::boost_comm::{Dispatch, Operand, Operands, Request, Tiling};
use catlass_runtime::kernel::{Global, Launch, MAX_PITCH};
use catlass_runtime::{DType, Error, Order, Result, TensorDesc};

use self::sequences::{Lists, Sequences};
use self::signature::{FLASH_ATTENTION, LENGTHS, keys, shapes, unmasked};
use self::steps::STAGES;
use self::tainted::Taint;
use self::tiling::{Problem, Tiles};

pub(crate) const KERNEL: Op = Op::new("flash_attention", FLASH_ATTENTION, tile).checking(check);

/// The kernel arguments that every core receives.
#[derive(Clone, Copy)]
struct Args {
    problem: Problem,
    tiles: Tiles,
    q: Global,
    /// The keys, transposed.
    k: Global,
    v: Global,
    y: Global,
    mask: Option<Global>,
    sequences: Sequences,
    taint: Option<Taint>,
    /// The workspace rings between a cube core and its vector cores.
    scores: Global,
    weights: Global,
    accumulator: Global,
}

fn check(request: &Request) -> Result<(), String> {
    let (soc, dtype) = (&request.soc, request.inputs[0].dtype());
    floats(soc, request.inputs.iter().chain([&request.output]))?;
    let mask = request.named_input("attn_mask");
    floats(soc, mask.filter(|mask| mask.dtype() != DType::I8))?;
    let suits =
        !soc.is_coupled() && soc.multiplies(dtype, dtype) && soc.event_ids() >= cube::EVENT_IDS;
    suits
        .then_some(())
        .ok_or_else(|| format!("it needs vector cores beside the cube, which {} lacks", soc.name()))
}

fn tile(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let [q, k, v] = shapes(&request.inputs, &request.options).map_err(Error::Invalid)?;
    let ([batch, heads, queries, depth], [past, keys], options) =
        (q, keys(request, k), &request.options);
    let problem = Problem {
        dtype: request.inputs[0].dtype(),
        output: request.output.dtype(),
        batch,
        heads,
        kv_heads: k[1],
        queries,
        keys,
        unmasked: unmasked(request, keys),
        past,
        depth,
        width: v[3],
        has_mask: request.named_input("attn_mask").is_some(),
        is_causal: options.flag("is_causal") == Some(true),
        scale: options.number("scale").unwrap_or((depth as f32).sqrt().recip()),
        softcap: options.number("softcap").filter(|&cap| cap > 0.0),
    };
    let tiles = Tiles::new(problem, tiling)?;

    let named = |name| operands.named_input(name);
    let mut input =
        |index: usize, shape, past| staged(tiling, &by_head(&operands.inputs[index], shape)?, past);
    let inputs =
        [input(0, q, None)?, input(1, k, named("past_key"))?, input(2, v, named("past_value"))?];
    let mask = named("attn_mask").map(|mask| mask_rows(tiling, mask, problem)).transpose()?;
    let [lengths, table] = [LENGTHS, "block_table"].map(|name| named(name).cloned());
    let lists = Lists { lengths, table, cache: k };
    let tainted = scan::tile(tiling, problem, tiles, &inputs[2], &lists)?;

    let y = by_head(&operands.output, [batch, heads, queries, problem.width])?;
    write_as(tiling, &y, TensorDesc::new(y.dtype(), y.shape()), is_row_major, |tiling, y| {
        let tensors = Tensors { inputs, y: y.clone(), mask, lists, tainted };
        tiling.launch(&[tiles.side, tiles.step], move |dispatch| {
            tensors.launch(dispatch, problem, tiles)
        });
        Ok(())
    })
}

fn by_head(x: &Operand, [batch, heads, tokens, d]: [usize; 4]) -> Result<Operand> {
    if x.shape().len() == 4 {
        Ok(x.clone())
    } else {
        x.reshape([batch, tokens, heads, d])?.permute(&[0, 2, 1, 3])
    }
}

/// Returns `x` in a layout that can be copied to L1, appended to `past` if there is one.
fn staged(tiling: &mut Tiling, x: &Operand, past: Option<&Operand>) -> Result<Operand> {
    let Some(past) = past else {
        return read_as(tiling, x, x.shape(), |desc| {
            desc.pitch(Order::RowMajor).is_some_and(|pitch| pitch <= MAX_PITCH)
        });
    };
    let (mut shape, before) = (x.shape().to_vec(), past.shape()[2]);
    shape[2] += before;
    let all = tiling.scratch(TensorDesc::new(x.dtype(), &shape));
    copy(tiling, &all.narrow(2, 0..before)?, past)?;
    copy(tiling, &all.narrow(2, before..shape[2])?, x).map(|()| all)
}

/// Returns the mask as one matrix per head. The matrix has a single row if all queries share it.
fn mask_rows(tiling: &mut Tiling, mask: &Operand, problem: Problem) -> Result<Operand> {
    let mut shape = [1, 1, 1, problem.unmasked];
    shape
        .iter_mut()
        .rev()
        .zip(mask.shape().iter().rev())
        .skip(1)
        .for_each(|(ours, given)| *ours = *given);
    let rows = read_as(tiling, &mask.broadcast_to(shape)?, &shape, is_row_major)?;
    rows.broadcast_to([problem.batch, problem.heads, shape[2], problem.unmasked])
}

struct Tensors {
    inputs: [Operand; 3],
    y: Operand,
    mask: Option<Operand>,
    lists: Lists,
    tainted: Option<Operand>,
}

impl Tensors {
    fn launch(&self, dispatch: &Dispatch, problem: Problem, tiles: Tiles) -> Result<Launch> {
        let mut launch = Launch::new("FlashAttention", tiles.blocks);
        let optional = |it: &Option<Operand>| it.as_ref().map(|it| dispatch.tensor(it)).transpose();
        let [q, k, v] = &self.inputs;
        let rows = tiles.blocks * STAGES * tiles.rows();
        let args = Args {
            problem,
            tiles,
            q: launch.input("q", &dispatch.tensor(q)?, Order::RowMajor)?,
            k: launch.input("k", &dispatch.tensor(&k.t())?, Order::ColMajor)?,
            v: launch.input("v", &dispatch.tensor(v)?, Order::RowMajor)?,
            y: launch.output("y", &dispatch.tensor(&self.y)?, Order::RowMajor)?,
            mask: optional(&self.mask)?
                .map(|it| launch.input("attn_mask", &it, Order::RowMajor))
                .transpose()?,
            sequences: self.lists.bind(&mut launch, dispatch, problem)?,
            taint: optional(&self.tainted)?
                .map(|it| Taint::bind(&mut launch, &it, problem, tiles))
                .transpose()?,
            scores: launch.workspace(DType::F32, rows, tiles.step)?,
            weights: launch.workspace(problem.dtype, rows, tiles.step)?,
            accumulator: launch.workspace(DType::F32, rows, problem.width)?,
        };
        launch.on_cube(move |core| cube::run(core, &args));
        launch.on_vector(move |core| vector::run(core, &args));
        Ok(launch)
    }
}
