//! Rules on the shapes of tiles.

use catlass_base::space::MX_DEPTH;
use catlass_base::{DType, FRACTAL, Order, Step};

use super::config::MAX_LINES;
use super::{Config, Dataflow, Destination, Violation};
use crate::diagnostic::Code;
use crate::recipe::{AXES, Depth, K, M, N, Op, Recipe, Schedule, Sizes};

/// What a size must be a multiple of, and why.
type Unit = (usize, String);

fn strictest(units: impl IntoIterator<Item = Unit>) -> Unit {
    units.into_iter().reduce(|a, b| if b.0 > a.0 { b } else { a }).unwrap_or((1, String::new()))
}

fn strip(name: &str, dtype: DType, place: &str) -> Unit {
    (
        dtype.per_block(),
        format!("{name} lies in {place} in strips of {} {dtype}", dtype.per_block()),
    )
}

/// Of where a tile starts in C. `is_cut` says that this is also inside a tile that is staged in L1.
fn unit(recipe: &Recipe, axis: usize, is_cut: bool) -> Unit {
    let (Dataflow { factors, transposes_into_l0: transposes, .. }, [_, b, c]) =
        (Dataflow::of(recipe), recipe.orders);
    let (is_gemm, memory) = (recipe.op != Op::Conv2d, "global memory");
    match axis {
        _ if recipe.op.attention().is_some() => {
            (FRACTAL, format!("a fractal has sides of {FRACTAL}"))
        }
        M => strictest(
            [(FRACTAL, format!("a fractal has {FRACTAL} rows"))]
                .into_iter()
                .chain((is_cut && transposes[0]).then(|| strip("A", factors[0], "L1"))),
        ),
        N => strictest(
            [
                Some((FRACTAL, format!("a fractal has {FRACTAL} columns"))),
                (is_cut && transposes[1]).then(|| strip("B", factors[1], "L1")),
                (is_gemm && b == Order::Zn).then(|| strip("B", recipe.dtypes[1], memory)),
                (c == Order::Zn).then(|| strip("C", recipe.dtypes[2], memory)),
            ]
            .into_iter()
            .flatten(),
        ),
        _ => {
            let depth = factors[0].per_block();
            let fractal =
                (depth, format!("a fractal is 32 B deep, which is {depth} {}", factors[0]));
            // Once B is in L1, it has the type that the cube multiplies.
            let stored = (!is_cut && b == Order::Nz).then(|| strip("B", recipe.dtypes[1], memory));
            let scaled = recipe
                .is_microscaled()
                .then(|| (MX_DEPTH, format!("a pair of scales covers {MX_DEPTH} of k")));
            strictest([fractal].into_iter().chain(stored).chain(scaled))
        }
    }
}

/// The sizes of which any multiple is legal on each axis of a tile.
pub(crate) fn units(recipe: &Recipe) -> [usize; 3] {
    [M, N, K].map(|axis| unit(recipe, axis, true).0.max(unit(recipe, axis, false).0))
}

/// What the rows and columns at which a schedule cuts C are multiples of.
pub(crate) fn cut_units(recipe: &Recipe) -> [usize; 2] {
    [M, N].map(|axis| unit(recipe, axis, false).0)
}

/// What the depth of a slice in L1 is a multiple of.
pub(super) fn slice_unit(recipe: &Recipe) -> usize {
    unit(recipe, K, false).0
}

fn piece_unit(config: &Config, axis: usize) -> Unit {
    let (recipe, destination) = (&config.recipe, config.placement().destination);
    let units = [
        (axis == N && recipe.op.attention().is_some()).then(|| unit(recipe, axis, false)),
        (axis == N && recipe.pairing() == Some(&Step::SwigluInterleaved))
            .then(|| (2, "a piece holds whole pairs of columns".to_owned())),
        (destination == Destination::Coupled)
            .then(|| (FRACTAL, "L0C is unloaded in whole fractals".to_owned())),
        (axis == N && destination == Destination::Partners)
            .then(|| strip("a tile", DType::F32, "UB")),
        (axis == N && recipe.orders[2] == Order::Zn)
            .then(|| strip("C", recipe.dtypes[2], "global memory")),
    ];
    strictest(units.into_iter().flatten())
}

pub(super) fn piece_units(config: &Config) -> [usize; 2] {
    [M, N].map(|axis| piece_unit(config, axis).0)
}

/// Only given sizes are judged: a default is only wrong where a given size made it so.
pub(super) fn check(config: &Config, sizes: &Sizes) -> Vec<Violation> {
    let (recipe, mut found) = (&config.recipe, Vec::new());
    let mut require = |key: &str, tile: &[usize], unit_of: &dyn Fn(usize) -> Unit| {
        for (axis, size) in tile.iter().enumerate() {
            let (name, (unit, label)) = (AXES[axis], unit_of(axis));
            if !size.is_multiple_of(unit) {
                let message =
                    format!("`{key}` has {name} = {size}, which is not a multiple of {unit}");
                found.push(Violation {
                    label,
                    ..Violation::new(Code::Alignment, [format!("{key}.{name}")], message)
                });
            }
        }
    };
    if let Some(l1) = sizes.l1 {
        require("tile.l1", &l1, &|axis| unit(recipe, axis, false));
    }
    if let Some(l0) = sizes.l0 {
        require("tile.l0", &l0, &|axis| unit(recipe, axis, l0[axis] < config.l1[axis]));
    }
    if let Some(ub) = sizes.ub.filter(|_| config.placement().uses_vector_unit()) {
        require("tile.ub", &ub, &|axis| {
            if ub[axis] < config.l1[axis] { piece_unit(config, axis) } else { strictest([]) }
        });
    }
    if let Schedule::Static(Some(rectangle)) = recipe.policy.schedule {
        require("schedule.static", &rectangle, &|axis| unit(recipe, axis, false));
    }

    if let Some(Depth::Of(a_k)) =
        sizes.l1_a_k.filter(|_| !config.a_k().is_multiple_of(config.l1[K]))
    {
        let message =
            format!("`tile.l1_a_k` is {a_k}, which is not a multiple of L1's k, {}", config.l1[K]);
        let label = "a slot of A holds whole slices".to_owned();
        found
            .push(Violation { label, ..Violation::new(Code::Alignment, ["tile.l1_a_k"], message) });
    }
    for (name, (l0, l1)) in AXES.iter().zip(config.l0.into_iter().zip(config.l1)) {
        if l0 > l1 {
            let message = format!("the L0 tile is larger than the L1 tile in {name}: {l0} > {l1}");
            let keys = [format!("tile.l0.{name}"), format!("tile.l1.{name}")];
            let label = "L0 is loaded from L1".to_owned();
            found.push(Violation { label, ..Violation::new(Code::L0ExceedsL1, keys, message) });
        }
    }
    found
}

/// The widths of instructions' fields. Only a chip with unusually large buffers gets this far.
pub(super) fn check_fields(config: &Config) -> Vec<Violation> {
    let piece_rows = if config.placement().uses_vector_unit() {
        &config.ub[..1 + usize::from(config.placement().transposes)]
    } else {
        &[]
    };
    let limits = [
        ("tile.l1", &config.l1[..], MAX_LINES),
        ("tile.l0", &config.l0, 4095),
        ("tile.ub", piece_rows, 4095),
    ];
    let mut found = Vec::new();
    if config.a_k() > MAX_LINES && config.recipe.sizes.l1_a_k.is_some() {
        let message = format!(
            "`tile.l1_a_k` is {}; the instruction's field holds at most {MAX_LINES}",
            config.a_k()
        );
        found.push(Violation::new(Code::FieldLimit, ["tile.l1_a_k"], message));
    }
    for (key, tile, most) in limits {
        for (name, size) in AXES.iter().zip(tile).filter(|&(_, &size)| size > most) {
            let message = format!(
                "`{key}` has {name} = {size}; the instruction's field holds at most {most}"
            );
            found.push(Violation::new(
                Code::FieldLimit,
                [format!("{key}.{name}"), key.to_owned()],
                message,
            ));
        }
    }
    found
}
