//! `RoPE(x, cos_cache, sin_cache, [position_ids])`: ONNX's RotaryEmbedding.

use catlass_ops_base::{
    Op, Ports, Ub, Workers, copy, floats, is_row_major, read_as, same_shape, write_as,
};
use catlass_runtime::boost_comm::{
    Block, OpType, Operand, Operands, OptionType, Options, Request, Signature, Tiling,
    TilingStrategy,
};
use catlass_runtime::kernel::{Core, Global, Indices, MAX_ROWS, Slots};
use catlass_runtime::{DType, Error, Order, Result, TensorDesc};

const ROPE: Signature =
    Signature::new("RoPE", OpType::Transformer, &["x", "cos_cache", "sin_cache"], infer)
        .with_options(&[
            ("interleaved", OptionType::Flag),
            ("num_heads", OptionType::Size),
            ("rotary_embedding_dim", OptionType::Size),
        ])
        .with_named_inputs(&["position_ids"], validate);

pub(crate) const KERNEL: Op = Op::new("rope", ROPE, tile)
    .checking(|request| floats(&request.soc, request.inputs.iter().chain([&request.output])));

/// Returns [batch, tokens, heads, head width], and the number of pairs in a head that are rotated.
fn sizes(x: &TensorDesc, options: &Options) -> Result<([usize; 4], usize), String> {
    let sizes @ [.., d] = match (x.shape(), options.size("num_heads").unwrap_or(0)) {
        (&[batch, heads, tokens, d], given) if given == 0 || given == heads => {
            [batch, tokens, heads, d]
        }
        (&[batch, tokens, hidden], heads @ 1..) if hidden % heads == 0 => {
            [batch, tokens, heads, hidden / heads]
        }
        _ => {
            return Err(format!(
                "x must be [batch, `num_heads`, tokens, d], or [batch, tokens, hidden] with a `num_heads` that divides hidden; not {x}"
            ));
        }
    };
    match options.size("rotary_embedding_dim").filter(|&rotated| rotated > 0).unwrap_or(d) {
        rotated if rotated <= d && rotated % 2 == 0 => Ok((sizes, rotated / 2)),
        rotated => Err(format!(
            "the rotary dimension must be even and at most the head's {d} elements, not {rotated}"
        )),
    }
}

fn infer(inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc, String> {
    sizes(&inputs[0], options).and(same_shape(inputs, options))
}

fn validate(request: &Request) -> Result<(), String> {
    let ([batch, tokens, ..], pairs) = sizes(&request.inputs[0], &request.options)?;
    let (cos, sin, ids) =
        (&request.inputs[1], &request.inputs[2], request.named_input("position_ids"));
    if let Some(ids) =
        ids.filter(|ids| ids.dtype() != DType::I32 || ids.broadcast_to([batch, tokens]).is_err())
    {
        return Err(format!("`position_ids` must be i32[{batch}, {tokens}], not {ids}"));
    }
    let (fits, rows) = match ids {
        Some(_) => (cos.shape().len() == 2, "positions".to_owned()),
        None => (cos.broadcast_to([batch, tokens, pairs]).is_ok(), format!("{batch}, {tokens}")),
    };
    let fits = fits && cos.shape().last() == Some(&pairs) && cos.shape() == sin.shape();
    fits.then_some(())
        .ok_or_else(|| format!("the caches must both be [{rows}, {pairs}], not {cos} and {sin}"))
}

fn tile(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let (shape @ [batch, tokens, heads, d], pairs) =
        sizes(&request.inputs[0], &request.options).map_err(Error::Invalid)?;
    let by_token = |it: &Operand| {
        if it.shape().len() == 4 { it.permute(&[0, 2, 1, 3]) } else { it.reshape(shape) }
    };
    let (x, y) = (by_token(&operands.inputs[0])?, by_token(&operands.output)?);
    copy(tiling, &y.narrow(3, 2 * pairs..d)?, &x.narrow(3, 2 * pairs..d)?)?;

    // View the two elements of each pair as an axis of extent 2, placed before the axis of pairs.
    let halves =
        |it: Operand| match (it.narrow(3, 0..2 * pairs)?, request.options.flag("interleaved")) {
            (rotated, Some(true)) => {
                rotated.reshape([batch, tokens, heads, pairs, 2])?.permute(&[0, 1, 2, 4, 3])
            }
            (rotated, _) => rotated.reshape([batch, tokens, heads, 2, pairs]),
        };
    let (x, y) = (halves(x)?, halves(y)?);
    let suits =
        |desc: &TensorDesc| desc.permute(&[0, 1, 3, 2, 4]).is_ok_and(|desc| is_row_major(&desc));
    let x = read_as(tiling, &x, x.shape(), suits)?;

    let ids = operands
        .named_input("position_ids")
        .map(|ids| ids.broadcast_to([batch, tokens]))
        .transpose()?;
    let mut table = |it: &Operand| match ids {
        Some(_) => read_as(tiling, it, it.shape(), is_row_major),
        None => read_as(
            tiling,
            &it.broadcast_to([batch, tokens, pairs])?,
            &[batch * tokens, pairs],
            is_row_major,
        ),
    };
    let tables = [table(&operands.inputs[1])?, table(&operands.inputs[2])?];
    let dense = TensorDesc::new(y.dtype(), y.shape());
    write_as(tiling, &y, dense, suits, |tiling, y| {
        rotate(tiling, [y.permute(&[0, 1, 3, 2, 4])?, x.permute(&[0, 1, 3, 2, 4])?], tables, ids)
    })
}

/// Appends the launch that rotates `x` into `y`. Both are [batch, tokens, 2, heads, pairs].
fn rotate(
    tiling: &mut Tiling,
    [y, x]: [Operand; 2],
    tables: [Operand; 2],
    ids: Option<Operand>,
) -> Result<()> {
    let layout = |[_, rows, cols]: [usize; 3]| {
        let mut ub = Ub::default();
        let mut next = |count| ub.slots(DType::F32, [rows, cols], count);
        (Ports::new(next(4), next(2)), next(6), ub.used())
    };
    let (workers, shape) = (Workers::of(tiling), x.shape());
    let tasks = TilingStrategy::new([shape[0] * shape[1], shape[3], shape[4]]).at_most([
        1,
        MAX_ROWS,
        usize::MAX,
    ]);
    let tasks = tasks.within(tiling.soc().ub_below_scratch(), |tile| layout(tile).2)?;
    let (ports, registers, _) = layout(tasks.tile());
    tiling.launch(&tasks.tile()[1..], move |dispatch| {
        let mut launch = workers.launch("RoPE", tasks);
        let mut bind = |name, input| launch.input(name, &dispatch.tensor(input)?, Order::RowMajor);
        let (x, cos, sin) =
            (bind("x", &x)?, bind("cos_cache", &tables[0])?, bind("sin_cache", &tables[1])?);
        let y = launch.output("y", &dispatch.tensor(&y)?, Order::RowMajor)?;
        let ids = ids.as_ref().map(|ids| dispatch.tensor(ids)).transpose()?;
        let ids = ids.map(|ids| launch.table("position_ids", &ids, cos.rows())).transpose()?;
        let kernel = Kernel { x, y, cos, sin, ids, ports, registers };
        launch.on_vector(move |core| {
            ports.around(core, |core| {
                Workers::share(core, tasks).for_each(|task| kernel.run(core, task))
            });
        });
        Ok(launch)
    });
    Ok(())
}

struct Kernel {
    x: Global,
    y: Global,
    cos: Global,
    sin: Global,
    ids: Option<Indices>,
    ports: Ports,
    registers: Slots,
}

impl Kernel {
    /// Rotates some heads of one token.
    fn run(&self, core: &mut Core, task: Block<3>) {
        let ([token, head, pair], [_, rows, cols]) = (task.start, task.size);
        let half = |core: &Core, stack, half| {
            core.matrix(stack, 2 * token + half).block(head, pair, rows, cols)
        };
        let [first, second, result, term] =
            [0, 1, 2, 3].map(|index| self.registers.slot(index, rows, cols));
        let [cos, sin] = [4, 5].map(|index| self.registers.slot(index, 1, cols));

        let position = self.ids.map_or(token, |ids| core.index(ids, token));
        self.ports.load(core, cos, self.cos.block(position, pair, 1, cols));
        self.ports.load(core, sin, self.sin.block(position, pair, 1, cols));
        self.ports.load(core, first, half(core, self.x, 0));
        self.ports.load(core, second, half(core, self.x, 1));
        for (index, [own, other], sign) in [(0, [first, second], -1.0), (1, [second, first], 1.0)] {
            core.mul(result, own, cos);
            core.mul(term, other, sin);
            core.axpy(result, term, sign);
            self.ports.store(core, half(core, self.y, index), result);
        }
    }
}
