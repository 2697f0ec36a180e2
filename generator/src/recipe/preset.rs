//! A `preset` that is another recipe: its keys are laid under those of the recipe that names it.

use std::path::Path;

use catlass_base::text::{self, fold};

use super::is_path;
use super::reader::Reader;
use super::yaml::{self, Kind, Node};
use crate::diagnostic::{Code, Diagnostic, Span};

/// A longer chain is taken for a circle.
const MAX_PRESETS: usize = 8;

type Entries = Vec<(Node, Node)>;

fn position(entries: &Entries, key: &str) -> Option<usize> {
    entries.iter().position(|(known, _)| known.text().is_some_and(|known| fold(known) == fold(key)))
}

impl Reader {
    /// The recipe with the keys of its presets. These all seem to stand where the first is named.
    pub(super) fn with_presets(&mut self, mut root: Node, folder: &Path) -> Option<Node> {
        for count in 0.. {
            let Kind::Map(entries) = &mut root.kind else { break };
            let names_file = |&at: &usize| entries[at].1.text().is_some_and(is_path);
            let Some(at) = position(entries, "preset").filter(names_file) else { break };
            let (_, named) = entries.remove(at);
            let written = Path::new(named.text().unwrap_or_default());
            let base = match count {
                MAX_PRESETS => {
                    Err(format!("presets go in a circle, or more than {MAX_PRESETS} deep"))
                }
                _ => self.read_preset(&folder.join(written)),
            };
            match base {
                Ok(mut base) => {
                    base.retain(|(key, _)| key.text().is_none_or(|key| fold(key) != "name"));
                    for (key, value) in &mut base {
                        let has_paths = ["soc", "preset", "mainloop", "prologue", "templates"]
                            .contains(&&*fold(key.text().unwrap_or_default()));
                        adopt(key, &named.span, None);
                        adopt(value, &named.span, written.parent().filter(|_| has_paths));
                    }
                    lay_under(entries, base);
                }
                Err(problem) => {
                    self.report(
                        Diagnostic::new(Code::Unreadable, problem).at(&named.span, "this preset"),
                    );
                    return None;
                }
            }
        }
        Some(root)
    }

    fn read_preset(&mut self, path: &Path) -> Result<Entries, String> {
        let failure = |problem: String| format!("cannot read {}: {problem}", path.display());
        self.files_read.push(path.to_owned());
        let text = text::read(path).map_err(|cause| failure(cause.to_string()))?;
        match yaml::parse(&text).map_err(|diagnostic| failure(diagnostic.message))?.kind {
            Kind::Map(entries) => Ok(entries),
            _ => Err(failure("it is not a map of keys".into())),
        }
    }
}

/// Moves a preset's node to `span`, and makes its paths start from `folder`.
fn adopt(node: &mut Node, span: &Span, folder: Option<&Path>) {
    node.span = span.clone();
    match (&mut node.kind, folder) {
        (Kind::Text(text), Some(folder)) if is_path(text) => {
            *text = folder.join(&text).display().to_string()
        }
        (Kind::List(items), _) => items.iter_mut().for_each(|item| adopt(item, span, folder)),
        (Kind::Map(entries), _) => {
            for (key, value) in entries {
                adopt(key, span, None);
                adopt(value, span, folder);
            }
        }
        _ => {}
    }
}

/// Adds what `own` lacks. Where both have a map, so it goes for the keys of that.
fn lay_under(own: &mut Entries, base: Entries) {
    for (key, value) in base {
        let name = fold(key.text().unwrap_or_default());
        let Some(at) = position(own, &name) else {
            own.push((key, value));
            continue;
        };
        let Kind::Map(ours) = &mut own[at].1.kind else { continue };
        let spelt_out = |keys: &[&str]| {
            let text =
                |key: &&str| Node { span: value.span.clone(), kind: Kind::Text((*key).to_owned()) };
            keys.iter().map(|key| (text(key), value.clone())).collect()
        };
        let mut theirs: Entries = match (name.as_str(), &value.kind) {
            ("schedule", _) => continue,
            (_, Kind::Map(entries)) => entries.clone(),
            ("dtype", _) => spelt_out(&["a"]),
            ("layout", _) => spelt_out(&["a", "b", "c"]),
            ("buffering", _) => spelt_out(&["l1", "l0"]),
            _ => continue,
        };
        // The recipe's `l1` also stands for `l1a` and `l1b`.
        theirs.retain(|(key, _)| {
            let key = fold(key.text().unwrap_or_default());
            let general = key.strip_suffix(['a', 'b']).filter(|_| name == "buffering");
            [Some(&*key), general].into_iter().flatten().all(|key| position(ours, key).is_none())
        });
        ours.extend(theirs);
    }
}
