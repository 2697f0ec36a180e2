//! The host's C++ compiler.

use std::ffi::{OsStr, OsString};
use std::process::{Command, Stdio};

use crate::tools::error::{Result, bail, ensure};

const HOW_TO_INSTALL: &str =
    "install g++ or clang, as with `apt install clang`, or name one in CXX";

pub(super) struct Compiler {
    program: OsString,
    /// What it says of itself, which keys everything that it builds.
    pub version: String,
}

impl Compiler {
    /// The one in `CXX`; or else clang, which takes more Ascend C than g++ does.
    pub fn find() -> Result<Self> {
        match std::env::var_os("CXX").filter(|name| !name.is_empty()) {
            Some(name) => Self::named(&name).map_or_else(
                || bail!("CXX names `{}`, which does not run; {HOW_TO_INSTALL}", name.display()),
                Ok,
            ),
            None => ["clang++", "g++", "c++"]
                .into_iter()
                .find_map(|name| Self::named(name.as_ref()))
                .map_or_else(|| bail!("there is no C++ compiler; {HOW_TO_INSTALL}"), Ok),
        }
    }

    fn named(program: &OsStr) -> Option<Self> {
        let output = Command::new(program).arg("--version").output().ok()?;
        let version = String::from_utf8_lossy(&output.stdout).into_owned();
        output.status.success().then(|| Self { program: program.to_owned(), version })
    }

    pub fn is_clang(&self) -> bool {
        self.version.contains("clang")
    }

    /// With the options that all steps share, as a precompiled header needs.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // The messages are searched for hints, and code that was written for a chip puns its types.
        command.env("LC_ALL", "C").stdin(Stdio::null());
        command.args([
            "-std=gnu++17",
            "-O1",
            "-w",
            "-fPIC",
            "-fvisibility=hidden",
            "-fno-strict-aliasing",
        ]);
        command.arg(if self.is_clang() { "-Wno-c++11-narrowing" } else { "-Wno-narrowing" });
        command
    }

    /// Runs a step, and gives what it prints.
    pub fn run(&self, command: &mut Command) -> Result<Vec<u8>> {
        let output = command.output()?;
        let messages = String::from_utf8_lossy(&output.stderr);
        let hints = String::from_iter(self.hints(&messages).map(|hint| format!("\nnote: {hint}")));
        ensure!(
            output.status.success(),
            "the program does not build\n{}{hints}",
            messages.trim_end()
        );
        Ok(output.stdout)
    }

    fn hints(&self, messages: &str) -> impl Iterator<Item = &'static str> {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| messages.contains(phrase));
        let lacks_name = says(&[
            "namespace 'AscendC'",
            "member of 'AscendC'",
            "undeclared identifier",
            "not declared",
        ]);
        [
            (lacks_name, "if the name is part of Ascend C, the simulator's headers lack it; docs/ascendc.md lists what they have"),
            (says(&["file not found", "No such file"]), "give the header's folder with -I. Of the vendor's headers, the simulator has only the basic API and the runtime calls"),
            (says(&["in non-namespace scope"]), "this program needs clang, as it specialises a template inside a class: install it, and set CXX=clang++"),
            (says(&["undefined reference to `main'"]), "a program needs a `main` that launches its kernels; give all of its source files"),
        ]
        .into_iter()
        .filter_map(|(applies, hint)| applies.then_some(hint))
    }
}
