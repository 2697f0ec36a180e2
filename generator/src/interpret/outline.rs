//! What a kernel's code depends on, apart from the constants that hold its sizes.
//!
//! Kernels with one outline differ only in those constants, so a search prepares one of them and resizes it.

use catlass_runtime::kernel::binding::{Value, Word};
use catlass_runtime::kernel::{Ring, Slots};
use serde_json::json;

use crate::check::{Buffer, Plan};
use crate::emit::{arguments, context};
use crate::recipe::Stage;

/// The constants that the built-in templates copy from their variables, and use in no other way.
const SIZES: [(&str, &str); 18] = [
    ("TILE_M", "/l1/m"),
    ("TILE_N", "/l1/n"),
    ("SLICE_K", "/l1/k"),
    ("A_K", "/a_k"),
    ("SCALE_K", "/mx/scale_k"),
    ("L0_M", "/l0/m"),
    ("L0_N", "/l0/n"),
    ("L0_K", "/l0/k"),
    ("PIECE_M", "/ub/m"),
    ("PIECE_N", "/ub/n"),
    ("SHARE_M", "/share_m"),
    ("CHUNK_LINES", "/chunk/0"),
    ("CHUNK_LENGTH", "/chunk/1"),
    ("SWIZZLE", "/swizzle/offset"),
    ("RELAY_STAGES", "/relay_stages"),
    ("WORKSPACE_STAGES", "/stages/workspace"),
    ("SLOT_BLOCKS", "/conv/slot_blocks"),
    ("WIDEST", "/conv/widest"),
];

/// Only for a kernel with no template of a user's, which may do anything with a size.
pub(crate) struct Outline {
    pub key: String,
    pub constants: Vec<(String, Value)>,
}

impl Outline {
    pub fn of(plan: &Plan) -> Self {
        let (config, mut variables) = (&plan.config, context::of_device(plan));
        let size = |(name, variable): (&str, &str)| {
            let size = variables.pointer_mut(variable)?.take().as_u64()?;
            Some((name.to_owned(), Value::Usize(size as usize)))
        };
        let buffers = plan.buffers.iter().map(|buffer| (buffer.name.clone(), value_of(buffer)));
        let constants = Vec::from_iter(SIZES.into_iter().filter_map(size).chain(buffers));

        // This is all that the templates ask of the stages.
        let stages = config.stages;
        variables["stages"] =
            json!([stages[Stage::L1a] == stages[Stage::L1b], stages[Stage::Workspace] > 1]);
        let types = Vec::from_iter(constants.iter().map(|(name, value)| (name, value.type_name())));
        let templates = [context::kernel_templates(config), context::tiling_templates(config)];
        let key = (variables, types, templates, format!("{:?}", arguments::arguments(config)));
        Self { key: serde_json::to_string(&key).expect("these are plain data"), constants }
    }
}

/// What the buffer's constant in the kernel's text evaluates to.
fn value_of(buffer: &Buffer) -> Value {
    let &Buffer { space, layout, dtype, shape, stages, address, ring, .. } = buffer;
    let [rows, cols] = buffer.room_for(shape.map(|(size, _)| size));
    let slots = Slots::new(space, layout, dtype, rows, cols).times(stages).at(address);
    ring.map_or(slots.wrap(), |(from, to, first)| Ring::new(slots, from, to, first).wrap())
}
