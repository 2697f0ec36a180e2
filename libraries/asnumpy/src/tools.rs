//! The generator's tools, for `catlass_npu.recipes`. Requests and reports cross as JSON.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use catlass_gen::tools::{
    Error, Event, ExportOptions, Problems, ProfileOptions, RecipeSource, Session, TuneOptions,
    TuneWorkload,
};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};
use serde_path_to_error::Segment;

use crate::error::{RecipeError, Result, detached};

#[derive(Deserialize)]
struct Request {
    soc: Option<String>,
    templates: Option<PathBuf>,
    call: Call,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Call {
    Check { recipes: Vec<RecipeSource> },
    Profile { recipe: RecipeSource, problems: Problems, options: ProfileOptions },
    Tune { recipe: RecipeSource, workload: TuneWorkload, options: TuneOptions },
    Export { recipes: Vec<RecipeSource>, options: ExportOptions },
}

/// Runs one tool. Returns its report, and the notes and warnings that the command line would print.
#[pyfunction]
pub(crate) fn run_tool(py: Python, request: &str) -> Result<(String, Vec<String>)> {
    let Request { soc, templates, call } = parse(request)?;
    let (messages, interrupt) = (Arc::<Mutex<Vec<String>>>::default(), Arc::new(OnceLock::new()));
    let session = Session::new().on_event(collect_into(messages.clone()));
    let session = session.stop_when(poll_signals(interrupt.clone()));
    let session = templates.into_iter().fold(session, Session::templates);

    let report = detached(py, || {
        let session =
            soc.as_deref().into_iter().try_fold(session, Session::soc).map_err(exception)?;
        match call {
            Call::Check { recipes } => to_json(session.check(recipes)),
            Call::Profile { recipe, problems, options } => {
                to_json(session.profile(recipe, &problems, &options))
            }
            Call::Tune { recipe, workload, options } => {
                to_json(session.tune(recipe, &workload, &options))
            }
            Call::Export { recipes, options } => to_json(session.export(recipes, &options)),
        }
    })?;
    match interrupt.get() {
        Some(raised) => Err(raised.clone_ref(py).into()),
        None => Ok((report, messages.lock().map(|all| all.clone()).unwrap_or_default())),
    }
}

/// An error names the innermost key, which is the Python argument.
fn parse(request: &str) -> PyResult<Request> {
    let value: serde_json::Value = serde_json::from_str(request)
        .map_err(|_| PyValueError::new_err("a number among the options is not finite"))?;
    serde_path_to_error::deserialize(value).map_err(|error| {
        let key = error.path().iter().rfind(|segment| matches!(segment, Segment::Map { .. }));
        let argument = key.map_or_else(String::new, |key| format!("`{key}`: "));
        PyValueError::new_err(format!("{argument}{}", error.inner()))
    })
}

fn collect_into(messages: Arc<Mutex<Vec<String>>>) -> impl Fn(Event) + Send + Sync {
    move |event| {
        if let (Event::Note(message) | Event::Warning(message), Ok(mut all)) =
            (event, messages.lock())
        {
            all.push(message.to_owned());
        }
    }
}

/// Lets Ctrl-C stop the tuner. Python only delivers signals to the thread that made the call.
fn poll_signals(raised: Arc<OnceLock<PyErr>>) -> impl Fn() -> bool + Send + Sync {
    let caller = std::thread::current().id();
    move || {
        if std::thread::current().id() == caller
            && let Err(exception) = Python::attach(|py| py.check_signals())
        {
            raised.get_or_init(|| exception);
        }
        raised.get().is_some()
    }
}

fn to_json(report: catlass_gen::tools::Result<impl Serialize>) -> Result<String> {
    let report = report.and_then(|report| Ok(serde_json::to_string(&report)?));
    Ok(report.map_err(exception)?)
}

fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Rejected(_) | Error::Generator(catlass_gen::Error::Template { .. }) => {
            RecipeError::new_err(message)
        }
        Error::Generator(
            catlass_gen::Error::Io { .. } | catlass_gen::Error::ForeignFile { .. },
        ) => PyOSError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}
