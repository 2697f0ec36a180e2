//! The names that benchmarks and profilers give to the columns of a table of shapes.

use crate::tools::sheet::Sheet;

/// What a column says. A side is 0, 1 or 2, for A, B or C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Batch,
    /// The type of one side, or of the whole product.
    Type(Option<usize>),
    /// A name such as `type` or `input_type`, which also heads words that are no data types.
    PerhapsType(Option<usize>),
    Layout(Option<usize>),
    /// A name such as `format`, which also heads words that are no layouts.
    PerhapsLayout,
    Transposition(usize),
    /// A name such as `trans`, which does not say whose.
    Transpositions,
    /// A leading dimension.
    Pitch(usize),
    /// `A`, `B` or `C`, with cells such as `f16:row`. `B` is also a name for the batch.
    Operand(usize),
    Bias,
    /// Something that changes the work, and that only a recipe or an option can say.
    Unread,
}

/// The names of each side. D is the result in CUTLASS and cuBLASLt, whose C is only added to it.
const SIDES: [&[&str]; 3] = [
    &["a", "x", "x1", "in", "input", "lhs"],
    &["b", "w", "x2", "weight", "weights", "rhs"],
    &["c", "d", "y", "out", "output"],
];

const BATCHES: [&str; 9] = [
    "batch",
    "batches",
    "batchsize",
    "batchcount",
    "batchnum",
    "numbatch",
    "numbatches",
    "nbatch",
    "bs",
];

const TRANSPOSITIONS: [&str; 6] =
    ["trans", "transpose", "transposed", "istrans", "istransposed", "adj"];

const UNREAD: [&str; 10] = [
    "beta",
    "act",
    "activation",
    "activationtype",
    "epilogue",
    "groupsize",
    "groupedgemm",
    "numgroups",
    "numexperts",
    "experts",
];

/// A column with one of these in its name probably describes the product, so it is not passed over in silence.
const TELLING: [&str; 7] = ["dtype", "transpos", "layout", "format", "batch", "quant", "nz"];

/// Where a table has one of these, its like for C is only about the matrix that is added.
const OF_D: [&str; 7] = ["d", "ldd", "typed", "ddtype", "dtyped", "layoutd", "dlayout"];

/// The meaning of each column that has one.
pub(super) fn meanings(sheet: &Sheet) -> Vec<(usize, Meaning)> {
    let name = |(column, name)| match sheet.title(column) {
        // This is D's type, though it folds to `dtype`.
        "d_type" if sheet.has("a_type") => "typed",
        // hipBLASLt starts its header with `[0]:`.
        _ => str::trim_start_matches(name, |c: char| c.is_ascii_digit()),
    };
    let names = Vec::from_iter(sheet.columns().map(name));
    let has = |name: &str| names.contains(&name);
    let of_d = Vec::from_iter(OF_D.into_iter().filter(|name| has(name)).map(meaning));
    let (has_ta, has_at) = (has("ta") && has("tb"), has("at") && has("bt"));
    let of_column = |name: &str| match name {
        "ta" | "tb" if has_ta => Some(Meaning::Transposition((name == "tb").into())),
        "at" | "bt" if has_at => Some(Meaning::Transposition((name == "bt").into())),
        _ => meaning(name).filter(|&it| OF_D.contains(&name) || !of_d.contains(&Some(it))),
    };
    names.iter().enumerate().filter_map(|(column, name)| Some((column, of_column(name)?))).collect()
}

fn meaning(name: &str) -> Option<Meaning> {
    // The side whose name stands before or after one of `words`.
    let side = |words: &[&str]| {
        let rests =
            words.iter().flat_map(|word| [name.strip_prefix(word), name.strip_suffix(word)]);
        rests.flatten().find_map(|rest| SIDES.iter().position(|names| names.contains(&rest)))
    };
    Some(match name {
        "dtype" | "datatype" | "torchdtype" | "gemmdtype" | "matmuldtype" => Meaning::Type(None),
        "type" | "precision" => Meaning::PerhapsType(None),
        "layout" | "layouts" => Meaning::Layout(None),
        "format" | "order" => Meaning::PerhapsLayout,
        _ if TRANSPOSITIONS.contains(&name) => Meaning::Transpositions,
        "a" => Meaning::Operand(0),
        "b" => Meaning::Operand(1),
        "c" | "d" => Meaning::Operand(2),
        "opa" => Meaning::Transposition(0),
        // TensorFlow and Paddle multiply x by y.
        "opb" | "adjy" | "transy" | "transposey" => Meaning::Transposition(1),
        "bias" | "hasbias" | "usebias" | "withbias" | "biasvector" => Meaning::Bias,
        _ if BATCHES.contains(&name) => Meaning::Batch,
        _ if UNREAD.contains(&name) => Meaning::Unread,
        _ if let side @ Some(_) = side(&["dtype", "datatype"]) => Meaning::Type(side),
        _ if let side @ Some(_) = side(&["type", "element"]) => Meaning::PerhapsType(side),
        _ if let side @ Some(_) = side(&["layout", "format", "order"]) => Meaning::Layout(side),
        _ if let Some(side) = side(&["ld", "pitch"]) => Meaning::Pitch(side),
        _ if let Some(side) = side(&TRANSPOSITIONS) => Meaning::Transposition(side),
        _ if let Some(flag @ Meaning::Transposition(_)) =
            name.strip_prefix("is").and_then(meaning) =>
        {
            flag
        }
        _ if name == "tb" || TELLING.iter().any(|word| name.contains(word)) => Meaning::Unread,
        _ => return None,
    })
}
