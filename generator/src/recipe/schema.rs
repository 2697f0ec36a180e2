//! The recipe format as JSON Schema, for editors. It has the plain spelling of each value.

use catlass_runtime::{DType, Soc, Step};
use serde_json::{Map, Value, json};

use super::epilogue::{MAX_STEPS, STEPS, takes_numbers};
use super::keys::{MAX_SIZE, MAX_STAGES, OPERANDS, STAGE_WORDS};
use super::{AXES, Along, DEFAULT_SOC, FORMAT, Mainloop, Stage};

fn object<'a>(properties: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let properties: Map<_, _> =
        properties.into_iter().map(|(key, schema)| (key.to_owned(), schema)).collect();
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

fn described(description: &str, mut schema: Value) -> Value {
    schema["description"] = description.into();
    schema
}

/// One value for everything, or a map with a value for each of `keys`.
fn one_or_each<'a>(value: &Value, keys: impl IntoIterator<Item = &'a str>) -> Value {
    json!({"anyOf": [value, object(keys.into_iter().map(|key| (key, value.clone())))]})
}

fn tuple(item: &Value, length: usize) -> Value {
    json!({"type": "array", "items": item, "minItems": length, "maxItems": length})
}

fn tile(axes: usize) -> Value {
    let size = json!({"type": "integer", "minimum": 1, "maximum": MAX_SIZE});
    let mut named = object(AXES[..axes].iter().map(|&axis| (axis, size.clone())));
    named["required"] = json!(AXES[..axes]);
    let pattern = format!("^[0-9]+(x[0-9]+){{{}}}$", axes - 1);
    json!({"anyOf": [tuple(&size, axes), named, {"type": "string", "pattern": pattern}]})
}

fn step() -> Value {
    let (with_numbers, plain): (Vec<&Step>, Vec<&Step>) =
        STEPS.iter().partition(|step| takes_numbers(step));
    let number = json!({"type": "number"});
    let argument = |step: &Step| {
        if matches!(step, Step::Clamp(..)) { tuple(&number, 2) } else { number.clone() }
    };
    let mut with_argument =
        object(with_numbers.into_iter().map(|step| (step.name(), argument(step))));
    (with_argument["minProperties"], with_argument["maxProperties"]) = (1.into(), 1.into());
    json!({"anyOf": [{"enum": plain.into_iter().map(Step::name).collect::<Vec<_>>()}, with_argument]})
}

fn registration() -> Value {
    let size = json!({"type": "integer", "minimum": 0});
    let ranges = object(AXES.map(|axis| (axis, json!({"anyOf": [tuple(&size, 2), size]}))));
    object([
        ("library", json!({"type": "string", "default": "catlass"})),
        (
            "version",
            json!({"type": "string", "default": "1.0.0", "description": "A semantic version."}),
        ),
        ("priority", json!({"type": "integer", "default": 100, "description": "Higher wins."})),
        (
            "prefer",
            described(
                "Inclusive ranges; any one entry may match.",
                json!({"type": "array", "items": ranges}),
            ),
        ),
    ])
}

pub(crate) fn schema() -> Value {
    let dtype =
        json!({"enum": DType::ALL.iter().flat_map(|dtype| dtype.names()).collect::<Vec<_>>()});
    let inputs = STEPS.iter().filter_map(Step::input).map(|(name, _)| name);
    let order = json!({"enum": ["row_major", "col_major"]});
    let row_major = json!({"const": "row_major"});
    let layout = json!({"anyOf": [row_major, object([("a", order.clone()), ("b", order), ("c", row_major.clone())])]});
    let stages = json!({"anyOf": [
        {"enum": STAGE_WORDS.map(|(word, _)| word)},
        {"type": "integer", "minimum": 1, "maximum": MAX_STAGES},
    ]});
    let tiles = object([
        ("l1", described("m, n and k of what is staged in L1. L0C holds its m × n sums.", tile(3))),
        ("l0", described("m, n and k of one multiplication.", tile(3))),
        ("ub", described("m and n of the piece that a vector epilogue handles at once.", tile(2))),
    ]);
    let swizzle = object([
        ("offset", json!({"type": "integer", "minimum": 1, "maximum": MAX_SIZE})),
        ("along", json!({"enum": Along::NAMED.map(|(name, _)| name)})),
    ]);
    let soc = json!({"default": DEFAULT_SOC, "anyOf": [
        {"enum": Soc::names().collect::<Vec<_>>()},
        {"type": "string", "pattern": "[./\\\\]"},
    ]});

    let keys = [
        ("format", "The version of the recipe format.", json!({"const": FORMAT})),
        ("name", "The kernel's name. Default: the file's stem.", json!({"type": "string"})),
        ("op", "The operator.", json!({"enum": ["gemm"]})),
        ("soc", "A chip's name, or the path of a SoC file.", soc),
        (
            "dtype",
            "One type, or one for each tensor.",
            one_or_each(&dtype, OPERANDS.into_iter().chain(inputs)),
        ),
        ("layout", "How A, B and C are stored.", layout),
        ("tile", "Tile sizes. Those left out shrink to fit.", tiles),
        (
            "buffering",
            "Stages of A and B, or of each buffer.",
            one_or_each(&stages, ["l1", "l0"].into_iter().chain(Stage::ALL.map(Stage::name))),
        ),
        ("prologue", "Work before the mainloop.", json!({"type": "array", "maxItems": 0})),
        (
            "mainloop",
            "The order of loads and multiplications.",
            json!({"enum": Mainloop::NAMED.map(|(name, _)| name)}),
        ),
        (
            "unit_flag",
            "Lets the store overlap a tile's last multiplication.",
            json!({"type": "boolean"}),
        ),
        ("shuffle_k", "Starts each core at another slice of k.", json!({"const": false})),
        ("schedule", "How tiles are dealt out to cores.", json!({"enum": ["round_robin"]})),
        (
            "swizzle",
            "The order of tiles; `none` is row by row.",
            json!({"anyOf": [{"const": "none"}, swizzle]}),
        ),
        (
            "epilogue",
            "Steps applied in order, in f32.",
            json!({"type": "array", "items": step(), "maxItems": MAX_STEPS}),
        ),
        ("register", "How the router sees the kernel.", registration()),
    ];
    let mut schema =
        object(keys.map(|(key, description, schema)| (key, described(description, schema))));
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "catlass-gen recipe".into();
    schema["required"] = json!(["dtype"]);
    schema
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_schema_has_the_keys_that_the_reader_has() {
        let schema = super::schema();
        let keys: Vec<&String> = schema["properties"].as_object().unwrap().keys().collect();
        assert_eq!(keys, crate::recipe::keys::KEYS);
    }
}
