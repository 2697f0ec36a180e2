//! What the targets in `fuzz/` call. Any text may be refused, and none may panic.

use std::sync::LazyLock;

use annotate_snippets::Renderer;

use super::problems::{Columns, FORMS};
use super::shape::{self, Details};
use super::sheet::Sheet;
use crate::check::{self, Checked};
use crate::diagnostic::Source;
use crate::emit::{self, Templates};
use crate::interpret::GemmProgram;

static TEMPLATES: LazyLock<Templates> = LazyLock::new(|| Templates::new(None).unwrap());

/// A recipe gets its diagnostics; or else it must render, and keep to the subset.
pub fn recipe(text: &str) {
    match check::plans(&mut [check::check_text("fuzz", text, None)]) {
        Err(crate::Error::Rejected(diagnostics)) => drop(diagnostics.render(&Renderer::plain())),
        Err(other) => panic!("{other}"),
        Ok(plans) if plans[0].config.recipe.policy.templates.is_empty() => {
            emit::render(&plans[0], &TEMPLATES).unwrap();
            GemmProgram::compile(&plans[0], &TEMPLATES).unwrap();
        }
        Ok(_) => {}
    }
}

/// Tries the text as a recipe's formula.
pub fn expr(text: &str) {
    let formula = serde_json::Value::from(text);
    let inputs = [("gate", "matrix"), ("row", "per_row"), ("col", "per_column")];
    let used = inputs.iter().filter(|(name, _)| text.contains(name));
    let inputs =
        catlass_runtime::text::list(used.map(|(name, extent)| format!("{name}: {extent}")));
    recipe(&format!("{{dtype: f16, inputs: {{{inputs}}}, epilogue: [{{expr: {formula}}}]}}"));
}

/// Tries the text as a mainloop's template.
pub fn subset(text: &str) {
    static PLAIN: LazyLock<Checked> =
        LazyLock::new(|| check::check_text("fuzz", "dtype: f16", None));
    let (mut templates, source) =
        (TEMPLATES.clone(), Source { path: "fuzz".into(), text: text.into() });
    if templates.add("mainloop/pipelined.rs.tera", source.into()).is_ok() {
        let _ = GemmProgram::compile(&PLAIN.plan().unwrap(), &templates);
    }
}

/// Tries the text as `--shape`, and as the table of `--shapes`.
pub fn shapes(text: &str) {
    if let Ok(sizes) = shape::shape(text) {
        assert_eq!(shape::shape(&sizes.to_string()), Ok(sizes));
    }
    if let Ok(sheet) = Sheet::parse("fuzz".into(), text.into(), &FORMS, 100) {
        let columns = Columns::of(&sheet);
        let _ = sheet.try_map(|row| columns.read(row, &Details::default(), None));
    }
}
