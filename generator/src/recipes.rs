//! Reads recipes and applies every check: the rules of `check`, and then the rule that a user's
//! templates render and keep to the kernel subset of Rust.

use std::path::PathBuf;

use catlass_base::Soc;

use crate::check::{self, Checked, Plan};
use crate::diagnostic::{Code, Diagnostic};
use crate::emit::Templates;
use crate::{Error, Result, recipe};

/// Checks the recipes at `paths`, each on its own. `soc` overrides their chips.
pub(crate) fn read(
    paths: &[PathBuf],
    soc: Option<&Soc>,
    templates: &Templates,
) -> Result<Vec<Checked>> {
    let files = recipe::find(paths)?;
    Ok(files.iter().map(|file| with_templates(check::check_file(file, soc), templates)).collect())
}

/// Adds the diagnostic of a user's template, if one is faulty.
pub(crate) fn with_templates(mut checked: Checked, templates: &Templates) -> Checked {
    let fault = checked.plan().and_then(|plan| check_templates(&plan, templates));
    checked.diagnostics.extend(fault);
    checked
}

fn check_templates(plan: &Plan, templates: &Templates) -> Option<Diagnostic> {
    let own = templates.own(plan);
    if own.is_empty() {
        return None;
    }
    let vet = |plan: &Plan| {
        #[cfg(feature = "interpret")]
        crate::interpret::GemmProgram::compile(plan, templates)?;
        // Without the interpreter, rustc is the only judge of what parses.
        #[cfg(not(feature = "interpret"))]
        crate::emit::render(plan, templates)?;
        Ok(())
    };
    let (place, problem) = match plan.builds().into_iter().try_for_each(vet).err()? {
        Error::Template { place, problem } => (place, problem),
        other => return Some(Diagnostic::new(Code::Template, other.to_string())),
    };

    let located = place.rsplit_once(':').and_then(|(path, line)| {
        let (source, line) =
            (own.iter().find(|source| source.path == path)?, line.parse::<usize>().ok()?);
        let mut lines = source.text.split_inclusive('\n');
        let start: usize = lines.by_ref().take(line.checked_sub(1)?).map(str::len).sum();
        let text = lines.next()?;
        let span = start + text.len() - text.trim_start().len()..start + text.trim_end().len();
        let diagnostic = Diagnostic::new(Code::Template, &problem).at(&span, "");
        Some(Diagnostic { elsewhere: Some((**source).clone()), ..diagnostic })
    });
    Some(located.unwrap_or_else(|| Diagnostic::new(Code::Template, format!("{place}: {problem}"))))
}
