//! Rules on the shapes of tiles.

use super::{Config, Violation, defaults};
use crate::diagnostic::Code;
use crate::recipe::{AXES, K, M, Sizes};

/// Only given sizes are judged: a default is only wrong where a given size made it so.
pub(super) fn check(config: &Config, sizes: &Sizes) -> Vec<Violation> {
    let (units, dtype) = (defaults::units(&config.recipe), config.recipe.dtypes[0]);
    let mut found = Vec::new();
    for (key, tile) in [("tile.l1", sizes.l1), ("tile.l0", sizes.l0)] {
        for (axis, size) in tile.into_iter().flatten().enumerate() {
            let (name, unit) = (AXES[axis], units[axis]);
            if size.is_multiple_of(unit) {
                continue;
            }
            let message = format!("`{key}` has {name} = {size}, which is not a multiple of {unit}");
            let label = match axis {
                K => format!(
                    "{size} × {} B = {} B; a fractal is 32 B deep",
                    dtype.bytes(1),
                    dtype.bytes(size)
                ),
                _ => format!("a fractal has {unit} {}", if axis == M { "rows" } else { "columns" }),
            };
            found.push(Violation {
                label,
                ..Violation::new(Code::Alignment, [format!("{key}.{name}")], message)
            });
        }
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
    let piece_rows = if config.placement().uses_vector_cores() { &config.ub[..1] } else { &[] };
    let limits = [
        ("tile.l1", &config.l1[..], 16384),
        ("tile.l0", &config.l0, 4095),
        ("tile.ub", piece_rows, 4095),
    ];
    let mut found = Vec::new();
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
