//! What the exported code is told of chips.

use catlass_base::isa::{Number, Rounding};
use catlass_base::soc::CastRoute;
use catlass_base::{DType, Soc, Space, text};
use catlass_language::ascendc::literal;
use serde_json::{Value, json};

use super::architecture::{A2, ARCHITECTURES};

/// In the order of `ck_dtype`.
const DTYPES: [DType; DType::COMPUTED.len()] = {
    use DType::*;
    [F16, Bf16, F32, Hf32, F8e4m3, F8e5m2, I8, I32, I4, F4e2m1, E8m0]
};

/// The shape of a chip's timing model.
pub(super) fn model() -> Value {
    let parameters = Vec::from_iter(A2.usual_chip().timing().iter().map(|(name, ..)| name));
    json!({"parameters": parameters, "dtypes": DTYPES.len()})
}

/// The chips whose estimates a build for these recipes' chips has; `None` if there are no recipes.
///
/// A user's own SoC file describes their board, whatever that calls itself. Otherwise the board picks
/// among the built-in chips of the architecture.
pub(super) fn met_by<'a>(mut socs: impl Iterator<Item = &'a Soc> + Clone) -> Option<Value> {
    let first = socs.clone().next()?;
    let built_in = Vec::from_iter(Soc::names().filter_map(|name| Soc::named(name).ok()));
    let chips = match socs.find(|&soc| !built_in.contains(soc)) {
        Some(own) => vec![own],
        None => {
            let others = built_in
                .iter()
                .filter(|&it| it.architecture() == first.architecture() && it != first);
            std::iter::once(first).chain(others).collect()
        }
    };
    let describe = |soc: &Soc| {
        json!({
            "name_literal": literal(soc.name()),
            "mhz": float(soc.mhz()),
            "l2_bytes": float(soc.l2_bytes() as f64),
            "k_per_cycle": text::list(DTYPES.map(|dtype| soc.cube_k_per_cycle(dtype).unwrap_or(1))),
            "timing": text::list(soc.timing().iter().map(|(_, value, _)| float(value))),
        })
    };
    Some(chips.into_iter().map(describe).collect())
}

fn float(value: f64) -> String {
    format!("{:?}F", value as f32)
}

/// Each architecture's buffers and casts.
pub(super) fn instruction_sets() -> Value {
    let chips = ARCHITECTURES.map(|architecture| {
        let soc = architecture.usual_chip();
        let placed = Space::ALL.iter().filter(|space| !space.holds_scales());
        let buffers = placed.map(|&space| (format!("{space:?}"), soc.capacity(space)));
        json!({"buffers": Vec::from_iter(buffers), "casts": casts(&soc)})
    });
    json!({"chips": chips})
}

fn casts(soc: &Soc) -> Vec<[String; 3]> {
    let kernels_own =
        DTYPES.into_iter().filter(|it| ![DType::Hf32, DType::E8m0].contains(it)).map(Number::of);
    let pairs = kernels_own.clone().flat_map(|from| kernels_own.clone().map(move |to| (from, to)));
    let cast = |(from, to)| {
        let route = match soc.cast_route(from, to) {
            CastRoute::Direct(Rounding::None) => "CastNone".to_owned(),
            CastRoute::Direct(rounding) => format!("Cast{rounding:?}"),
            CastRoute::Through(number) => format!("Through{number:?}"),
            CastRoute::ByBits => "ByBits".to_owned(),
            CastRoute::StandIn => return None,
        };
        Some([format!("{from:?}"), format!("{to:?}"), route])
    };
    // fp8 becomes f16 by way of its bits as a whole number.
    pairs
        .filter(|&(from, to)| from != to && to != Number::F4e2m1)
        .chain([(Number::U8, Number::F16)])
        .filter_map(cast)
        .collect()
}
