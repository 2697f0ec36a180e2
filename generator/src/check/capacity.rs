//! The rule that everything fits its buffer. Filling one exactly is legal.

use catlass_base::{Layout, Space, text};

use super::{Buffer, Buffers, Config, RESERVE, Violation};
use crate::diagnostic::{Code, counted};
use crate::recipe::Recipe;

pub(super) fn check(config: &Config, buffers: &Buffers) -> Vec<Violation> {
    let overflow = |&space| overflow(space, &config.recipe, buffers);
    Space::ALL.iter().filter_map(overflow).collect()
}

fn overflow(
    space: Space,
    Recipe { op, soc, sizes, .. }: &Recipe,
    buffers: &Buffers,
) -> Option<Violation> {
    let (used, capacity) = (buffers.used(space), soc.capacity(space));
    // A buffer of scales is only worth a message if the chip has it, and its operands fit their own.
    let of_operands = if space == Space::L0aMx { Space::L0a } else { Space::L0b };
    let is_moot = space.holds_scales()
        && (capacity == 0 || buffers.used(of_operands) > soc.capacity(of_operands));
    if used <= capacity || is_moot {
        return None;
    }
    let (name, keys): (String, &[&str]) = match space {
        Space::L1 if op.attention().is_some() => (
            space.to_string(),
            &["tile.l1", "tile.l0", "buffering.l1a", "buffering.l1b", "attention"],
        ),
        Space::L0a | Space::L0b | Space::L0c if op.attention().is_some() => (
            space.to_string(),
            &["tile.l0", "tile.l1", "buffering.l0a", "buffering.l0b", "buffering.l0c"],
        ),
        Space::Ub if op.attention().is_some() => (
            space.to_string(),
            &["tile.ub", "tile.l1", "buffering.ub", "buffering.workspace", "attention"],
        ),
        Space::L1 => {
            (space.to_string(), &["tile.l1", "tile.l1_a_k", "buffering.l1a", "buffering.l1b"])
        }
        Space::L0a | Space::L0aMx => (space.to_string(), &["tile.l0", "buffering.l0a"]),
        Space::L0b | Space::L0bMx => (space.to_string(), &["tile.l0", "buffering.l0b"]),
        Space::L0c => (space.to_string(), &["tile.l1", "buffering.l0c"]),
        Space::BiasTable => ("the bias table".to_owned(), &["tile.l0", "epilogue"]),
        _ => (space.to_string(), &["tile.ub", "buffering.ub", "buffering.workspace"]),
    };
    let contents: Vec<&Buffer> = buffers.within(space).collect();
    let (sum, mut notes) = match &contents[..] {
        [] => (format!("a sixteenth of the operands' bytes is {}", size(used)), Vec::new()),
        [only] => (arithmetic(only), Vec::new()),
        several => {
            let terms: Vec<String> = several.iter().map(|buffer| size(buffer.bytes())).collect();
            let lines =
                several.iter().map(|buffer| format!("{}: {}", buffer.holds, arithmetic(buffer)));
            (format!("{} = {}", terms.join(" + "), size(used)), lines.collect())
        }
    };
    notes.extend(contents.iter().filter_map(|buffer| rounding(buffer)));
    let message = format!("{name} overflows: {sum}; {name} holds {}", size(capacity));
    // A default L1 tile is as large as the L0 tile that is given.
    let blame = |&key| if key == "tile.l1" && sizes.l1.is_none() { "tile.l0" } else { key };
    let keys = keys.iter().map(blame);
    let label = format!("needs {used} of {capacity} bytes");
    Some(Violation { label, notes, ..Violation::new(Code::Capacity(space), keys, message) })
}

/// `2 stages × 256 × 128 × 2 B = 128 KiB`, with k last, as in a recipe.
fn arithmetic(buffer: &Buffer) -> String {
    if buffer.name == RESERVE {
        return size(buffer.bytes());
    }
    let [rows, cols] = buffer.padded();
    let [first, second] = if buffer.holds == "B" { [cols, rows] } else { [rows, cols] };
    let stages = counted(buffer.stages, if buffer.holds == "scratch" { "piece" } else { "stage" });
    format!(
        "{stages} × {first} × {second} × {} B = {}",
        buffer.dtype.bits() as f64 / 8.0,
        size(buffer.bytes())
    )
}

/// Why a buffer has room for more than its matrix, if it has.
fn rounding(buffer: &Buffer) -> Option<String> {
    let shape = buffer.shape.map(|(size, _)| size);
    let (size, room) =
        shape.into_iter().zip(buffer.room_for(shape)).find(|(size, room)| size < room)?;
    let (holds, dtype, unit) = (&buffer.holds, buffer.dtype, buffer.unit[1]);
    Some(match buffer.layout {
        Layout::Rows => {
            format!("the {holds} is copied {unit} values at a time, so {size} takes {room}")
        }
        Layout::Zn | Layout::Nz | Layout::Zz => format!(
            "the load of {holds} transposes {dtype} in squares of {unit}, so {size} takes {room}"
        ),
    })
}

fn size(bytes: usize) -> String {
    text::size(bytes as u64)
}
