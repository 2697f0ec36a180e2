//! The command line. Results go to stdout, and diagnostics to stderr.

mod commands;
mod display;
mod options;
mod terminal;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use serde_json::{Value, json};

use self::commands::{
    calibrate, check, compare, export, generate, new, profile, route, run, socs, test, tune,
};
use crate::tools::{self, Session};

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
    Profile(profile::Arguments),
    /// Build an Ascend C program, and run its kernels on the simulator
    #[cfg(unix)]
    Simulate(commands::simulate::Arguments),
    /// Show what a change to recipes does to their keys, routes and times
    Compare(compare::Arguments),
    /// Search for the fastest recipes for some shapes, or for a model
    Tune(Box<tune::Arguments>),
    /// Fit a chip's timing parameters to measured times
    Calibrate(calibrate::Arguments),
    /// Run and verify recipes at the edges of their own tiles
    Test(test::Arguments),
    /// Show which recipe the router picks for a shape, and why not the others
    Route(route::Arguments),
    /// Write C++ for a real board: the kernels as Ascend C, a launcher and a benchmark
    Export(export::Arguments),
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

/// What a command prints on stdout, as text and as JSON.
struct Outcome {
    ok: bool,
    text: String,
    json: Value,
}

impl Outcome {
    fn new(ok: bool, text: String, report: &impl serde::Serialize) -> Result<Self> {
        Ok(Self { ok, text, json: serde_json::to_value(report)? })
    }
}

/// Runs the program.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let wants_json = arguments.json;
    let outcome = execute(arguments);
    terminal::clear_progress();
    let outcome = outcome.unwrap_or_else(|error| failure(&error));
    let text = if wants_json { format!("{:#}\n", outcome.json) } else { outcome.text };
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            terminal::error(format!("cannot write the result: {cause}"));
            ExitCode::FAILURE
        }
        _ if outcome.ok => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

fn execute(Arguments { command, soc, templates, .. }: Arguments) -> Result<Outcome> {
    let session = templates.into_iter().fold(Session::new(), Session::templates);
    let session =
        &soc.as_deref().into_iter().try_fold(session, Session::soc)?.on_event(terminal::show);
    match command {
        Command::New(arguments) => new::execute(&arguments, session),
        Command::Check(arguments) => check::execute(&arguments, session),
        Command::Generate(arguments) => generate::execute(&arguments, session),
        Command::Run(arguments) => run::execute(arguments, session),
        Command::Profile(arguments) => profile::execute(arguments, session),
        #[cfg(unix)]
        Command::Simulate(arguments) => commands::simulate::execute(arguments, session),
        Command::Compare(arguments) => compare::execute(arguments, session),
        Command::Tune(arguments) => tune::execute(*arguments, session),
        Command::Calibrate(arguments) => calibrate::execute(arguments, session),
        Command::Test(arguments) => test::execute(&arguments, session),
        Command::Route(arguments) => route::execute(arguments, session),
        Command::Export(arguments) => export::execute(arguments, session),
        Command::Socs => socs::execute(session),
        Command::Schema => {
            let json = tools::schema();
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

fn failure(error: &anyhow::Error) -> Outcome {
    let json = if let Some(tools::Error::Rejected(report)) = error.downcast_ref() {
        terminal::diagnostics(&report.diagnostics);
        json!(report)
    } else {
        terminal::error(format_args!("{error:#}"));
        json!({"ok": false, "error": format!("{error:#}")})
    };
    Outcome { ok: false, text: String::new(), json }
}
