//! The built-in templates, and a user's own.

use std::io;
use std::path::Path;
use std::sync::Arc;

use catlass_base::text;
use tera::{Context, ErrorKind, Tera};

use super::origin;
use crate::check::Plan;
use crate::diagnostic::Source;
use crate::{Error, Result};

macro_rules! built_in {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../../templates/", $name)))),*]
    };
}

const BUILT_IN: &[(&str, &str)] = &built_in![
    "attention/causal.rs.tera",
    "attention/cube.rs.tera",
    "attention/general.rs.tera",
    "attention/output.rs.tera",
    "attention/parts.rs.tera",
    "attention/pieces.rs.tera",
    "attention/programs.rs.tera",
    "attention/softmax.rs.tera",
    "attention/steps.rs.tera",
    "attention/tasks.rs.tera",
    "concept/gemm.rs.tera",
    "crate/Cargo.toml.tera",
    "crate/kernel.rs.tera",
    "crate/register.rs.tera",
    "crate/register_all.rs.tera",
    "epilogue/blocks.rs.tera",
    "epilogue/coupled.rs.tera",
    "epilogue/direct.rs.tera",
    "epilogue/drain.rs.tera",
    "epilogue/handover.rs.tera",
    "epilogue/partners.rs.tera",
    "epilogue/piece.rs.tera",
    "epilogue/quantize.rs.tera",
    "epilogue/reduce.rs.tera",
    "epilogue/swiglu.rs.tera",
    "epilogue/workspace.rs.tera",
    "mainloop/feed.rs.tera",
    "mainloop/multiply.rs.tera",
    "mainloop/patches.rs.tera",
    "mainloop/pipelined.rs.tera",
    "mainloop/scales.rs.tera",
    "mainloop/simple.rs.tera",
    "mainloop/slices.rs.tera",
    "operator/conv2d.rs.tera",
    "operator/gemm.rs.tera",
    "operator/grouped_gemm.rs.tera",
    "prologue/convert.rs.tera",
    "prologue/dequantise.rs.tera",
    "prologue/prefetch.rs.tera",
    "prologue/relay.rs.tera",
    "prologue/repack.rs.tera",
    "schedule/greedy.rs.tera",
    "schedule/grid.rs.tera",
    "schedule/parts.rs.tera",
    "schedule/round_robin.rs.tera",
    "schedule/split_k.rs.tera",
    "schedule/split_tail.rs.tera",
    "schedule/static.rs.tera",
    "schedule/stream_k.rs.tera",
    "schedule/tiling.rs.tera",
];

#[derive(Clone)]
pub(crate) struct Templates {
    tera: Tera,
    /// The user's templates, each with its name in `tera`. Origin marks are indices into this list.
    own: Vec<(String, Arc<Source>)>,
}

impl Templates {
    /// The built-in templates. A file in `folder` replaces the built-in one with the same path.
    pub fn new(folder: Option<&Path>) -> Result<Self> {
        let mut templates = Self { tera: Tera::new(), own: Vec::new() };
        templates
            .tera
            .add_raw_templates(BUILT_IN.iter().copied())
            .map_err(|error| templates.failure("templates", &error))?;
        let Some(folder) = folder else { return Ok(templates) };

        std::fs::read_dir(folder).map_err(Error::io(folder))?;

        // Templates in `crate/` cannot be replaced: the generator and the interpreter depend on them.
        let replaceable =
            || BUILT_IN.iter().map(|&(name, _)| name).filter(|name| !name.starts_with("crate/"));
        for (name, path) in
            replaceable().map(|name| (name, folder.join(name))).filter(|(_, path)| path.exists())
        {
            let text = text::read(&path).map_err(Error::io(&path))?;
            templates.add(name, Source { path: path.display().to_string(), text }.into())?;
        }
        if templates.own.is_empty() {
            let (folder, names) = (folder.display(), text::list(replaceable()));
            return Err(Error::Usage(format!(
                "{folder} holds no template with a built-in one's name: {names}"
            )));
        }
        Ok(templates)
    }

    /// The user's templates that a recipe may use.
    pub fn own(&self, plan: &Plan) -> Vec<Arc<Source>> {
        let of_recipe = plan.config.recipe.policy.templates.iter().map(|template| &template.source);
        self.own.iter().map(|(_, source)| source).chain(of_recipe).cloned().collect()
    }

    pub(crate) fn add(&mut self, name: &str, source: Arc<Source>) -> Result<()> {
        let marked = origin::mark(&source.text, self.own.len());
        self.own.push((name.to_owned(), source));
        self.tera.add_raw_template(name, &marked).map_err(|error| self.failure(name, &error))
    }

    pub(super) fn render(&self, name: &str, context: &Context) -> Result<String> {
        let mut output = Bounded::default();
        match self.tera.render_to(name, context, &mut output) {
            Ok(()) => {
                Ok(String::from_utf8(output.bytes).expect("a template and its values are text"))
            }
            // Tera passes on only the kind of a writer's error.
            Err(_) if output.overflowed => Err(Error::Template {
                place: self.path(name),
                problem: format!("it renders more than {}", text::size(text::MAX_FILE_BYTES)),
            }),
            Err(error) => Err(self.failure(name, &error)),
        }
    }

    /// Renders the Rust templates with these names, one after another.
    pub(super) fn concatenate(
        &self,
        parts: &[String],
        context: &Context,
    ) -> Result<origin::Marked> {
        let render = |part| Ok(self.render(&format!("{part}.rs.tera"), context)? + "\n\n");
        Ok(origin::unmark(&parts.iter().map(render).collect::<Result<String>>()?, &self.paths()))
    }

    /// The paths of the user's templates, indexed by the numbers in origin marks.
    pub fn paths(&self) -> Vec<&str> {
        self.own.iter().map(|(_, source)| source.path.as_str()).collect()
    }

    fn path(&self, name: &str) -> String {
        let own = self.own.iter().find(|(known, _)| known == name);
        own.map_or(name.to_owned(), |(_, source)| source.path.clone())
    }

    fn failure(&self, name: &str, error: &tera::Error) -> Error {
        match error.kind() {
            ErrorKind::SyntaxError(report) | ErrorKind::RenderingError(report) => {
                let file = self
                    .path(Some(report.filename()).filter(|file| !file.is_empty()).unwrap_or(name));
                // Tera follows an unknown variable with a list of all variables, which is too long.
                let problem =
                    report.message().split(". Available").next().unwrap_or_default().to_owned();
                Error::Template { place: format!("{file}:{}", report.span().start_line), problem }
            }
            _ => Error::Template {
                place: self.path(name),
                problem: origin::unmark(&error.to_string(), &self.paths()).text,
            },
        }
    }
}

/// A writer with a size limit, which stops a template whose loops run away.
#[derive(Default)]
struct Bounded {
    bytes: Vec<u8>,
    overflowed: bool,
}

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.overflowed |= (self.bytes.len() + bytes.len()) as u64 > text::MAX_FILE_BYTES;
        if self.overflowed {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
