//! The recipe format as JSON Schema, for editors. It has the plain spelling of each value.
//!
//! These types only describe the format. The reader does not deserialise into them, since it keeps
//! each value's place in the file and goes on after an error.

#![expect(dead_code, reason = "no value of these types is ever made")]

use std::borrow::Cow;
use std::collections::BTreeMap;

use catlass_base::{DType, Soc, Step};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use crate::recipe::keys::{CHANNEL_GROUPS, OVERFLOWS};
use crate::recipe::policy::{MAX_SIZE, MAX_STAGES, PROLOGUES, STAGE_WORDS};
use crate::recipe::{
    self, DEFAULT_SOC, EXTENTS, FORMAT, MAX_STEPS, OPERANDS, PAIRINGS, ROLES, named_orders,
};

/// The JSON Schema (draft 7) of recipes, as `catlass-gen schema` prints it.
pub fn schema() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<Recipe>().into()
}

#[derive(JsonSchema)]
#[schemars(title = "catlass-gen recipe", deny_unknown_fields, transform = optional)]
#[schemars(extend("anyOf" = [{"required": ["dtype"]}, {"required": ["preset"]}]))]
struct Recipe {
    /// The version of the recipe format.
    #[schemars(extend("const" = FORMAT))]
    format: i64,
    /// The kernel's name. Default: the file's stem.
    name: String,
    /// The operator. `gemm` also takes batches.
    op: Op,
    /// The heads and the cache of `op: attention`.
    attention: Attention,
    /// A chip's name or the path of a SoC file, or a list of them.
    #[schemars(extend("default" = DEFAULT_SOC))]
    soc: Either<OrPath<Chip>, Vec<OrPath<Chip>>>,
    /// The default tiles, or a recipe whose keys this one overrides.
    preset: OrPath<Preset>,
    /// One type, or one for each tensor.
    dtype: Either<Type, BTreeMap<String, Type>>,
    /// How A, B and C are stored.
    layout: Either<Order, Orders>,
    /// Which blocks of A and B share a scale; or `mx`, for microscaling.
    quant: Either<Quant, Mx>,
    /// How a grouped GEMM is cut, and what its list holds; or `channels`, for a convolution.
    groups: Either<Groups, ChannelGroups>,
    /// What a result too large for C's type becomes.
    overflow: Overflow,
    /// Tile sizes. Sizes that are left out shrink to fit.
    tile: Tiles,
    /// The number of stages of A and B, or of each buffer.
    buffering: Either<Stages, StagesOfEach>,
    /// Work before the mainloop.
    prologue: Vec<OrPath<Prologue>>,
    /// The order of loads and multiplications, or a template.
    mainloop: OrPath<Mainloop>,
    /// Lets the store overlap a tile's last multiplication.
    unit_flag: bool,
    /// Starts each core at another slice of k.
    shuffle_k: bool,
    /// How tiles are assigned to cores.
    schedule: Either<Schedule, ScheduleWithSizes>,
    /// The order of tiles; `none` is row by row.
    swizzle: Either<NoSwizzle, Swizzle>,
    /// Steps applied in order, in f32.
    #[schemars(length(max = MAX_STEPS))]
    epilogue: Vec<Either<PlainStep, StepWithArgument>>,
    /// The tensors that an `expr` step reads.
    inputs: BTreeMap<String, Extent>,
    /// Your own templates, by the part that they replace.
    templates: Roles,
    /// What your own template makes of `x`, the epilogue's result.
    reference: Either<String, Reference>,
    /// How the router sees the kernel.
    register: Registration,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = ["head"]))]
struct Attention {
    /// The elements in a head of q and of k.
    head: Size,
    /// The elements in a head of v. Default: `head`.
    value_head: Size,
    /// Keeps each query from later keys.
    causal: bool,
    /// The keys in a page of a paged cache.
    page: Size,
    /// Also takes narrower heads, and any mask, cache and type of output.
    general: bool,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, transform = optional)]
struct Tiles {
    /// m, n and k of the L1 tile. L0C holds its m × n accumulators.
    l1: Volume,
    /// m, n and k of one multiplication.
    l0: Volume,
    /// The depth of A in L1, a multiple of l1's k.
    l1_a_k: Either<Size, FullDepth>,
    /// m and n of the piece that a vector epilogue handles at once.
    ub: Area,
}

#[derive(JsonSchema)]
#[schemars(untagged, deny_unknown_fields)]
enum Volume {
    List([Size; 3]),
    Named { m: Size, n: Size, k: Size },
    Text(#[schemars(pattern("^[0-9]+x[0-9]+x[0-9]+$"))] String),
}

#[derive(JsonSchema)]
#[schemars(untagged, deny_unknown_fields)]
enum Area {
    List([Size; 2]),
    Named { m: Size, n: Size },
    Text(#[schemars(pattern("^[0-9]+x[0-9]+$"))] String),
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, transform = optional)]
struct Quant {
    /// The number of rows of B that share a scale.
    group: Size,
    /// The rows and columns of A that share a scale.
    a: Area,
    /// The rows and columns of B that share a scale.
    b: Area,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, transform = optional)]
struct Reference {
    formula: String,
    /// A share of the largest magnitude in a row of C.
    tolerance: f32,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, transform = optional)]
struct Groups {
    along: GroupAxis,
    list: GroupList,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case", deny_unknown_fields)]
enum ScheduleWithSizes {
    Static(Area),
    SplitK(Count),
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, transform = optional)]
struct Swizzle {
    offset: Size,
    along: Along,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, transform = optional)]
struct Registration {
    #[schemars(extend("default" = "catlass"))]
    library: String,
    /// A semantic version.
    #[schemars(extend("default" = "1.0.0"))]
    version: String,
    /// Higher wins.
    #[schemars(extend("default" = 100))]
    priority: i32,
    /// Inclusive ranges; any one entry may match.
    prefer: Vec<Ranges>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, transform = optional)]
struct Ranges {
    m: Either<[usize; 2], usize>,
    n: Either<[usize; 2], usize>,
    k: Either<[usize; 2], usize>,
}

#[derive(JsonSchema)]
#[schemars(untagged)]
enum Either<A, B> {
    First(A),
    Second(B),
}

#[derive(JsonSchema)]
struct Size(#[schemars(range(min = 1, max = MAX_SIZE))] usize);

#[derive(JsonSchema)]
struct Count(#[schemars(range(min = 1, max = MAX_STAGES))] usize);

#[derive(JsonSchema)]
struct Path(#[schemars(pattern(r"[./\\]"))] String);

type OrPath<T> = Either<T, Path>;
type Stages = Either<StageWord, Count>;

/// Every key of a recipe may be left out, and none may be null.
fn optional(schema: &mut Schema) {
    schema.remove("required");
}

/// Types whose words or keys come from the reader's own tables.
macro_rules! from_tables {
    ($($name:ident = |$generator:pat_param| $schema:expr;)*) => {$(
        struct $name;

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )*};
}

from_tables! {
    Op = |_| names(&recipe::Op::NAMED);
    Chip = |_| words(Soc::names());
    Preset = |_| names(&recipe::Preset::NAMED);
    Type = |_| words(DType::ALL.iter().flat_map(|dtype| dtype.names()).copied());
    Order = |_| names(&[recipe::Op::Gemm, recipe::Op::Conv2d].map(|op| named_orders(op.operator())).concat());
    Orders = |generator| same_for::<Order>(generator, OPERANDS);
    GroupAxis = |_| names(&recipe::Groups::AXES);
    GroupList = |_| names(&recipe::Groups::LISTS);
    ChannelGroups = |_| words([CHANNEL_GROUPS]);
    Mx = |_| words([recipe::quant::MX]);
    Overflow = |_| names(&OVERFLOWS);
    FullDepth = |_| words(["full"]);
    StageWord = |_| names(&STAGE_WORDS);
    StagesOfEach = |generator| {
        same_for::<Stages>(generator, ["l1", "l0"].into_iter().chain(recipe::Stage::ALL.map(recipe::Stage::name)))
    };
    Prologue = |_| words(PROLOGUES.iter().copied());
    Mainloop = |_| names(&recipe::Mainloop::NAMED);
    Schedule = |_| names(&recipe::Schedule::NAMED);
    NoSwizzle = |_| words(["none"]);
    Along = |_| names(&recipe::Along::NAMED);
    PlainStep = |_| words(Step::ALL.iter().filter(|step| step.numbers().is_empty()).map(Step::name));
    StepWithArgument = |_| step_with_argument();
    Extent = |_| names(&EXTENTS);
    Roles = |generator| same_for::<String>(generator, ROLES);
}

fn words<'a>(words: impl IntoIterator<Item = &'a str>) -> Schema {
    json_schema!({"enum": Vec::from_iter(words)})
}

fn names<T>(named: &[(impl AsRef<str>, T)]) -> Schema {
    words(named.iter().map(|(name, _)| name.as_ref()))
}

fn object<'a>(properties: impl IntoIterator<Item = (&'a str, Value)>) -> Schema {
    let properties: Map<_, _> =
        properties.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    json_schema!({"type": "object", "properties": properties, "additionalProperties": false})
}

fn same_for<T: JsonSchema>(
    generator: &mut SchemaGenerator,
    keys: impl IntoIterator<Item = &'static str>,
) -> Schema {
    object(keys.into_iter().map(|key| (key, generator.subschema_for::<T>().into())))
}

fn step_with_argument() -> Schema {
    let argument = |step: &Step| match step.numbers().len() {
        0 => None,
        1 => Some(json!({"type": "number"})),
        count => Some(
            json!({"type": "array", "items": {"type": "number"}, "minItems": count, "maxItems": count}),
        ),
    };
    let steps = Step::ALL.iter().filter_map(|step| Some((step.name(), argument(step)?)));
    let mut schema = object(
        steps.chain([("swiglu", names(&PAIRINGS).into()), ("expr", json!({"type": "string"}))]),
    );
    schema.insert("minProperties".to_owned(), 1.into());
    schema.insert("maxProperties".to_owned(), 1.into());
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
