//! What to write in place of a name that a recipe does not know.

use catlass_base::text;

/// Names from frameworks and the vendor's tools, each with the name of ours that it stands beside
/// and what means the same in a recipe.
const EQUIVALENTS: &[(&[&str], &str, &str)] = &[
    (&["swish"], "silu", "`silu`"),
    (&["gelu_new", "gelu_fast", "gelu_pytorch_tanh"], "gelu_tanh", "`gelu_tanh`"),
    (&["gelu_erf"], "gelu", "`gelu`"),
    (&["relu6"], "expr", "`{clamp: [0, 6]}`"),
    (&["quick_gelu"], "expr", "`{expr: \"x * sigmoid(1.702 * x)\"}`"),
    (
        &["swiglu"],
        "expr",
        "`{expr: \"silu(x) * up\"}` after the gate's product, with `inputs: {up: matrix}`",
    ),
    (&["nd"], "row_major", "`row_major`"),
    (&["fractal_nz"], "nz", "`nz` for an n × k weight, or `zn` for a k × n one"),
];

/// The help for `typed`, where one of the `known` names was expected.
pub(super) fn help_for(typed: &str, known: &[&str]) -> String {
    let equivalent = EQUIVALENTS.iter().find(|(names, beside, _)| {
        known.contains(beside) && names.iter().any(|name| text::fold(name) == text::fold(typed))
    });
    match (equivalent, text::closest(typed, known.iter().copied())) {
        (Some((.., ours)), _) => format!("write {ours}"),
        (None, Some(near)) => format!("did you mean `{near}`?"),
        (None, None) => format!("use one of: {}", text::list(known)),
    }
}
