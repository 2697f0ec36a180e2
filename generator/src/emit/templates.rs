//! The built-in templates.

use tera::{Context, Tera};

use crate::{Error, Result};

macro_rules! built_in {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../../templates/", $name)))),*]
    };
}

const BUILT_IN: &[(&str, &str)] = &built_in![
    "concept/gemm.rs.tera",
    "crate/Cargo.toml.tera",
    "crate/kernel.rs.tera",
    "crate/register.rs.tera",
    "crate/register_all.rs.tera",
    "epilogue/activations.rs.tera",
    "epilogue/direct.rs.tera",
    "epilogue/vector.rs.tera",
    "mainloop/pipelined.rs.tera",
    "mainloop/simple.rs.tera",
    "schedule/round_robin.rs.tera",
];

pub(crate) struct Templates(Tera);

impl Templates {
    pub fn built_in() -> Result<Self> {
        let mut tera = Tera::new();
        tera.add_raw_templates(BUILT_IN.iter().copied())
            .map_err(|error| failure("templates", &error))?;
        Ok(Self(tera))
    }

    pub(super) fn render(&self, name: &str, context: &Context) -> Result<String> {
        self.0.render(name, context).map_err(|error| failure(name, &error))
    }
}

fn failure(place: &str, error: &tera::Error) -> Error {
    Error::Template { place: place.to_owned(), problem: error.to_string() }
}
