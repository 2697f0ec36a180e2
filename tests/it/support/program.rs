//! The `catlass-gen` program, run in a folder of its own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub struct Project(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// Saves an array whose elements, last axis fastest, are `bytes` of the NumPy type `descr`.
    pub fn write_raw_npy(&self, name: &str, descr: &str, shape: &[usize], bytes: &[u8]) {
        let sizes: String = shape.iter().map(|size| format!("{size}, ")).collect();
        let header =
            format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({sizes}), }}");
        self.write(
            name,
            [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), bytes].concat(),
        );
    }

    /// Saves an array of f64 that repeats `values` until it is full.
    pub fn write_npy(&self, name: &str, shape: &[usize], values: &[f64]) {
        let values: Vec<f64> =
            values.iter().copied().cycle().take(shape.iter().product()).collect();
        self.write_raw_npy(name, "<f8", shape, bytemuck::cast_slice(&values));
    }

    pub fn read_npy(&self, name: &str) -> Vec<f64> {
        let bytes = fs::read(self.path(name)).unwrap();
        let file = || npyz::NpyFile::new(&bytes[..]).unwrap();
        fn widened<T: Into<f64>>(values: Vec<T>) -> Vec<f64> {
            values.into_iter().map(Into::into).collect()
        }
        (file().into_vec::<f32>().map(widened))
            .or_else(|_| file().into_vec::<half::f16>().map(widened))
            .or_else(|_| file().into_vec::<i32>().map(widened))
            .or_else(|_| file().into_vec::<i8>().map(widened))
            .unwrap()
    }

    /// Runs a recipe on inputs that each repeat some values. Gives the JSON, and C.
    #[track_caller]
    pub fn computing(recipe: &str, inputs: &[(&str, &[usize], &[f64])]) -> (Value, Vec<f64>) {
        let project = Self::with(&[("r.yaml", recipe)]);
        let mut command = "run r.yaml --output c.npy".to_owned();
        for (name, shape, values) in inputs {
            project.write_npy(&format!("{name}.npy"), shape, values);
            command += &format!(" --input {name}={name}.npy");
        }
        (project.json(&command, 0), project.read_npy("c.npy"))
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The program with arguments that spaces separate.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_catlass-gen"));
        command.args(arguments.split(' ')).current_dir(self.0.path()).env("NO_COLOR", "1");
        command
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let status = output.status.code().unwrap();
        Outcome { status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// The JSON of a command that must end with `status`.
    #[track_caller]
    pub fn json(&self, arguments: &str, status: i32) -> Value {
        let outcome = self.run(&format!("{arguments} --json"));
        assert_eq!(outcome.status, status, "{arguments}: {outcome:#?}");
        serde_json::from_str(&outcome.stdout).unwrap()
    }

    /// Asserts that a command exits with 1 and says `why`.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, why: &str) {
        let Outcome { status, stderr, .. } = self.run(arguments);
        assert!(status == 1 && stderr.contains(why), "{arguments}: status {status}: {stderr}");
    }
}
