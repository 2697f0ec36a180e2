//! Where an attention kernel keeps everything.

use catlass_base::Pipe::{Cube, Fixpipe, Mte1, Mte2};
use catlass_base::{DType, Layout, Space};

use crate::check::buffers::{INWARD, ONE, OUTWARD, in_ub};
use crate::check::{Buffers, Config};
use crate::recipe::{Attention, K, M, N, Stage};

/// The most columns of an accumulator.
pub(crate) fn sum_columns(Config { l1, l0, .. }: &Config) -> usize {
    l1[N].max(l0[N])
}

pub(in crate::check) fn of(
    config @ Config { recipe, l1, l0, ub, chunk, stages, .. }: &Config,
    attention: Attention,
) -> Buffers {
    let (mut buffers, dtype, soc) = (Buffers::default(), recipe.dtypes[0], &recipe.soc);
    let (rows, keys, depth) = ((l1[M], "TASK_ROWS"), (l1[N], "CHUNK_KEYS"), (l0[K], "L0_K"));
    let staged = [
        (("L1_Q", "q"), Layout::Zn, [rows, (attention.head, "HEAD")], stages[Stage::L1a]),
        (("L1_K", "k"), Layout::Nz, [(chunk[0], "KEY_COLUMNS"), keys], stages[Stage::L1b]),
        (("L1_V", "v"), Layout::Zn, [keys, (l0[N], "L0_N")], stages[Stage::L1b]),
        (("L1_WEIGHTS", "a step's weights"), Layout::Zn, [rows, (l1[K], "STEP_KEYS")], 1),
    ];
    for (name, layout, shape, stages) in staged {
        buffers.add(name, (Space::L1, layout, dtype), shape, stages, Some((Mte2, Mte1)));
    }
    let columns = (sum_columns(config), "SUM_COLUMNS");
    let fed = [
        (("L0_A", "q or weights"), Space::L0a, [rows, depth], Stage::L0a),
        (("L0_B", "k or v"), Space::L0b, [depth, columns], Stage::L0b),
    ];
    for (name, space, shape, stage) in fed {
        buffers.add(
            name,
            (space, soc.operand_layout(space), dtype),
            shape,
            stages[stage],
            Some((Mte1, Cube)),
        );
    }
    let sums = (Space::L0c, Layout::Zn, DType::F32);
    buffers.add(
        ("L0_C", "accumulators"),
        sums,
        [rows, columns],
        stages[Stage::L0c],
        Some((Cube, Fixpipe)),
    );

    let (floats, piece) = (in_ub(DType::F32), [(ub[M], "PIECE_M"), (ub[N], "PIECE_N")]);
    buffers.add(("UB_IN", "scores and products"), floats, piece, stages[Stage::Ub], INWARD);
    buffers.add(("UB_OUT", "weights and output"), in_ub(dtype), piece, stages[Stage::Ub], OUTWARD);
    let (share, in_flight) = ((config.share_rows(), "SHARE_M"), stages[Stage::Workspace]);
    let others = [
        (("UB_SCRATCH", "scratch"), piece, 1),
        (("UB_SUMS", "the output so far"), [share, (attention.value_head, "VALUE_HEAD")], 1),
        (("UB_PEAKS", "each row's greatest score"), [share, ONE], 1),
        (("UB_TOTALS", "each row's sum of weights"), [share, ONE], 1),
        (("UB_COLUMN", "a spare column"), [share, ONE], 1),
        (("UB_CORRECTIONS", "the factors that rescale the output"), [share, ONE], in_flight),
        (("UB_INVERSES", "the factors that normalise it"), [share, ONE], in_flight),
        (("UB_QUERIES", "each row's query"), [rows, ONE], 1),
        (("UB_KEYS", "the numbers of keys"), [ONE, (l1[M] + 16, "TASK_ROWS + 16")], 1),
    ];
    for (name, shape, stages) in others {
        buffers.add(name, floats, shape, stages, None);
    }
    buffers.reserve_scratch(soc);
    buffers
}
