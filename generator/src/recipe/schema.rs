//! The recipe format as JSON Schema, for editors. It has the plain spelling of each value.

use catlass_base::{DType, Soc, Step};
use serde_json::{Map, Value, json};

use super::epilogue::{EXTENTS, MAX_STEPS, STEPS, takes_numbers};
use super::keys::OVERFLOWS;
use super::policy::{MAX_SIZE, MAX_STAGES, PROLOGUES, STAGE_WORDS};
use super::{
    AXES, Along, DEFAULT_SOC, FORMAT, Groups, Mainloop, OPERANDS, Op, Preset, ROLES, Schedule,
    Stage, named_orders,
};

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

fn names<T>(named: &[(&str, T)]) -> Value {
    json!({"enum": named.iter().map(|(name, _)| name).collect::<Vec<_>>()})
}

fn or_path(value: &Value) -> Value {
    json!({"anyOf": [value, {"type": "string", "pattern": "[./\\\\]"}]})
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
    let mut with_argument = object(
        with_numbers
            .into_iter()
            .map(|step| (step.name(), argument(step)))
            .chain([("expr", json!({"type": "string"}))]),
    );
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
    let size = json!({"type": "integer", "minimum": 1, "maximum": MAX_SIZE});
    let count = json!({"type": "integer", "minimum": 1, "maximum": MAX_STAGES});
    let dtype =
        json!({"enum": DType::ALL.iter().flat_map(|dtype| dtype.names()).collect::<Vec<_>>()});
    let map_of = |value: &Value| json!({"type": "object", "additionalProperties": value});
    let orders = [Op::Gemm, Op::Conv2d]
        .map(|op| Vec::from_iter(named_orders(op.operator()).into_iter().map(|(name, _)| name)));
    let stages = json!({"anyOf": [names(&STAGE_WORDS), count]});
    let tiles = object([
        ("l1", described("m, n and k of what is staged in L1. L0C holds its m × n sums.", tile(3))),
        ("l0", described("m, n and k of one multiplication.", tile(3))),
        (
            "l1_a_k",
            described(
                "The depth of A in L1, a multiple of l1's k.",
                json!({"anyOf": [size, {"const": "full"}]}),
            ),
        ),
        ("ub", described("m and n of the piece that a vector epilogue handles at once.", tile(2))),
    ]);
    let swizzle = object([("offset", size.clone()), ("along", names(&Along::NAMED))]);
    let chip = or_path(&json!({"enum": Soc::names().collect::<Vec<_>>()}));
    let schedule = json!({"anyOf": [names(&Schedule::NAMED), object([("static", tile(2))]), object([("split_k", count)])]});

    let keys = [
        ("format", "The version of the recipe format.", json!({"const": FORMAT})),
        ("name", "The kernel's name. Default: the file's stem.", json!({"type": "string"})),
        ("op", "The operator. `gemm` also takes batches.", names(&Op::NAMED)),
        (
            "soc",
            "A chip's name or the path of a SoC file, or a list of them.",
            json!({"default": DEFAULT_SOC, "anyOf": [chip, {"type": "array", "items": chip}]}),
        ),
        (
            "preset",
            "The default tiles, or a recipe whose keys this one overrides.",
            or_path(&names(&Preset::NAMED)),
        ),
        ("dtype", "One type, or one for each tensor.", json!({"anyOf": [dtype, map_of(&dtype)]})),
        (
            "layout",
            "How A, B and C are stored.",
            one_or_each(&json!({"enum": orders.concat()}), OPERANDS),
        ),
        ("quant", "The rows of B that share a scale.", object([("group", size)])),
        (
            "groups",
            "How a grouped GEMM is cut, and what its list holds.",
            object([("along", names(&Groups::AXES)), ("list", names(&Groups::LISTS))]),
        ),
        ("overflow", "What a result too large for C's type becomes.", names(&OVERFLOWS)),
        ("tile", "Tile sizes. Those left out shrink to fit.", tiles),
        (
            "buffering",
            "Stages of A and B, or of each buffer.",
            one_or_each(&stages, ["l1", "l0"].into_iter().chain(Stage::ALL.map(Stage::name))),
        ),
        (
            "prologue",
            "Work before the mainloop.",
            json!({"type": "array", "items": or_path(&json!({"enum": PROLOGUES}))}),
        ),
        (
            "mainloop",
            "The order of loads and multiplications, or a template.",
            or_path(&names(&Mainloop::NAMED)),
        ),
        (
            "unit_flag",
            "Lets the store overlap a tile's last multiplication.",
            json!({"type": "boolean"}),
        ),
        ("shuffle_k", "Starts each core at another slice of k.", json!({"type": "boolean"})),
        ("schedule", "How tiles are dealt out to cores.", schedule),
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
        ("inputs", "The tensors that an `expr` step reads.", map_of(&names(&EXTENTS))),
        (
            "templates",
            "Your own templates, by the part that they replace.",
            object(ROLES.map(|role| (role, json!({"type": "string"})))),
        ),
        ("register", "How the router sees the kernel.", registration()),
    ];
    let mut schema =
        object(keys.map(|(key, description, schema)| (key, described(description, schema))));
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "catlass-gen recipe".into();
    schema["anyOf"] = json!([{"required": ["dtype"]}, {"required": ["preset"]}]);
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
