//! The command line. Results go to stdout, and diagnostics to stderr.

pub(crate) mod commands;
pub(crate) mod display;
mod results;

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use annotate_snippets::Renderer;
use anyhow::{Result, bail};
use catlass_runtime::Soc;
use catlass_runtime::kernel::gemm::Gemm;
use clap::{CommandFactory, Parser, Subcommand};
use serde_json::{Value, json};

use self::commands::{check, compare, generate, new, route, run, socs, test};
pub(crate) use self::display::{gauge, table};
use self::results::{file_ending_in, save};
use crate::check::Plan;
use crate::emit::Templates;
use crate::{Error, load, recipe};

/// Checks recipes for Ascend matrix kernels, generates Rust from them, and runs them on a simulated NPU.
#[derive(Parser)]
#[command(name = "catlass-gen", version)]
#[command(
    after_help = "Exit status: 0 done; 1 a rejected recipe, bad input or failed verification; 2 wrong usage."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// The chip, in place of each recipe's own: a name (see `socs`) or a SoC file
    #[arg(long, global = true, value_name = "NAME|FILE")]
    soc: Option<String>,

    /// A folder of templates that replace the built-in ones of the same names
    #[arg(long, global = true, value_name = "DIR")]
    templates: Option<PathBuf>,

    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Write a commented starter recipe
    New(new::Arguments),
    /// Show resolved recipes, their buffer use, and what is wrong with them
    Check(check::Arguments),
    /// Write a crate of Rust kernels
    Generate(generate::Arguments),
    /// Simulate a kernel with values and hazard checks, and verify its result
    Run(run::Arguments),
    /// Simulate a kernel's time alone, and show what bounds it and what to change
    Profile(commands::profile::Arguments),
    /// Show what a change to recipes does to their keys, routes and times
    Compare(compare::Arguments),
    /// Search for the fastest recipes for some shapes, or for a model
    Tune(Box<commands::tune::Arguments>),
    /// Fit a chip's timing parameters to measured times
    Calibrate(commands::calibrate::Arguments),
    /// Run and verify recipes at the edges of their own tiles
    Test(test::Arguments),
    /// Show which recipe the router picks for a shape, and why not the others
    Route(route::Arguments),
    /// Write C++ for a real board: CATLASS kernels, a launcher and a benchmark
    Export(commands::export::Arguments),
    /// List the built-in chips
    Socs,
    /// Print the JSON Schema of recipes, for editors
    Schema,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// What a command has to say, in both forms.
pub(crate) struct Outcome {
    pub ok: bool,
    pub text: String,
    pub json: Value,
}

/// What every command is given beside its own arguments.
pub(crate) struct Context {
    /// `--soc`, as it was typed and as a chip.
    pub soc_argument: Option<String>,
    pub soc: Option<Soc>,
    /// `--templates`.
    templates_folder: Option<PathBuf>,
    /// The recipes read so far, for the JSON of a rejection.
    pub recipes: Vec<crate::check::Checked>,
    /// Tables, tensor files and whatever else has been read that `recipes` does not name.
    pub other_inputs: Vec<PathBuf>,
}

impl Context {
    pub fn templates(&self) -> Result<Templates> {
        Ok(Templates::new(self.templates_folder.as_deref())?)
    }

    /// Recipes that are to be used together, if all of them pass.
    fn plans(&mut self, paths: &[PathBuf], templates: &Templates) -> Result<Vec<Plan>> {
        self.recipes = crate::recipes::read(paths, self.soc.as_ref(), templates)?;
        Ok(crate::check::plans(&mut self.recipes)?)
    }

    /// One recipe on its first chip, and its kernel.
    fn kernel(&mut self, path: &Path) -> Result<(Plan, Gemm)> {
        if path.is_dir() {
            bail!("{} is a folder; this command takes one recipe", path.display());
        }
        let templates = self.templates()?;
        let plan = self.plans(&[path.to_owned()], &templates)?[0].for_first_chip();
        let gemm = load::kernel(&plan, &templates)?;
        Ok((plan, gemm))
    }
}

/// Runs the program.
pub fn main() -> ExitCode {
    let Arguments { command, soc, templates, json } = Arguments::parse();
    let mut context = Context {
        soc_argument: soc,
        soc: None,
        templates_folder: templates,
        recipes: Vec::new(),
        other_inputs: Vec::new(),
    };
    let outcome = execute(command, &mut context).unwrap_or_else(|error| failure(&error, &context));
    let text = if json { format!("{:#}\n", outcome.json) } else { outcome.text };
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            complain(format!("error: cannot write the result: {cause}"));
            ExitCode::FAILURE
        }
        _ if outcome.ok => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

fn execute(command: Command, context: &mut Context) -> Result<Outcome> {
    context.soc = context
        .soc_argument
        .as_deref()
        .map(|name| recipe::find_soc(name, Path::new("")))
        .transpose()?;
    match command {
        Command::New(arguments) => new::execute(&arguments, context),
        Command::Check(arguments) => check::execute(&arguments, context),
        Command::Generate(arguments) => generate::execute(&arguments, context),
        Command::Run(arguments) => run::execute(&arguments, context),
        Command::Profile(arguments) => commands::profile::execute(&arguments, context),
        Command::Compare(arguments) => compare::execute(&arguments, context),
        Command::Tune(arguments) => commands::tune::execute(&arguments, context),
        Command::Calibrate(arguments) => commands::calibrate::execute(&arguments, context),
        Command::Test(arguments) => test::execute(&arguments, context),
        Command::Route(arguments) => route::execute(&arguments, context),
        Command::Export(arguments) => commands::export::execute(&arguments, context),
        Command::Socs => socs::execute(context),
        Command::Schema => {
            let json = recipe::schema::schema();
            Ok(Outcome { ok: true, text: format!("{json:#}\n"), json })
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "catlass-gen", &mut script);
            let text = String::from_utf8(script)?;
            Ok(Outcome { ok: true, json: json!({"script": text}), text })
        }
    }
}

fn failure(error: &anyhow::Error, context: &Context) -> Outcome {
    let json = if let Some(Error::Rejected(diagnostics)) = error.downcast_ref() {
        complain(diagnostics.render(&Renderer::styled()));
        check::json(&context.recipes)
    } else {
        complain(format!("error: {error:#}"));
        json!({"ok": false, "error": format!("{error:#}")})
    };
    Outcome { ok: false, text: String::new(), json }
}

/// Writes a line to stderr. If that is closed there is nobody left to tell.
pub(crate) fn complain(message: impl std::fmt::Display) {
    let _ = writeln!(anstream::stderr(), "{message}");
}

/// Says where an update of `folder` has kept backups, and lists them for the JSON.
pub(crate) fn report_backups(folder: &Path, backups: &[PathBuf]) -> Value {
    if let Some(note) = crate::emit::folder::describe_backups(folder, backups) {
        complain(format!("note: {note}"));
    }
    backups.iter().map(|path| path.display().to_string()).collect()
}

/// The keys of one JSON object, and then those of another.
pub(crate) fn merged(mut first: Value, second: Value) -> Value {
    if let (Some(first), Value::Object(second)) = (first.as_object_mut(), second) {
        first.extend(second);
    }
    first
}
