//! The tools as a Rust library: typed reports that serialise to what `--json` prints.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use catlass_gen::tools::{
    CalibrateOptions, CompareOptions, Details, Effort, Error, Event, ExportOptions, Problems,
    ProfileOptions, RecipeSource, RunOptions, Session, Sizes, Target, TuneOptions,
};
use catlass_runtime::kernel::Space;
use serde_json::{Value, json};

use crate::support::Project;

const RECIPE: &str = "{dtype: f16, tile: {l1: [32, 64, 64]}, epilogue: [bias, relu]}";

fn in_memory(yaml: &str) -> RecipeSource {
    RecipeSource::text("r", yaml)
}

/// Removes what differs between two runs.
fn timeless(mut report: Value) -> Value {
    report.as_object_mut().unwrap().retain(|key, _| key != "host_seconds" && key != "threads");
    report
}

#[test]
fn each_report_serialises_to_what_its_command_prints() {
    let (project, session) = (Project::with(&[("r.yaml", RECIPE)]), Session::new());
    let (recipe, shape) = (|| in_memory(RECIPE), [40, 50, 60]);
    let run = RunOptions { shape: Some(shape.into()), ..Default::default() };
    let compare = CompareOptions::default();
    for (command, report) in [
        ("check r.yaml", json!(session.check([recipe()]).unwrap())),
        ("test r.yaml", json!(session.test([recipe()]).unwrap())),
        ("run r.yaml --shape 40x50x60", json!(session.run(recipe(), &run).unwrap())),
        (
            "profile r.yaml --shape 40x50x60",
            json!(session.profile(recipe(), &shape.into(), &Default::default()).unwrap()),
        ),
        (
            "route r.yaml --shape 40x50x60",
            json!(session.route([recipe()], &shape.into(), &Default::default()).unwrap()),
        ),
        (
            "compare r.yaml r.yaml --shape 40x50x60",
            json!(session.compare(recipe(), recipe(), &shape.into(), &compare).unwrap()),
        ),
    ] {
        // Reading a float back may change its last bit.
        let report = serde_json::from_str(&report.to_string()).unwrap();
        assert_eq!(timeless(report), timeless(project.json(command, 0)), "{command}");
    }
}

#[test]
fn a_rejection_carries_the_checkers_report() {
    let recipe = in_memory(
        "{dtype: f16, tile: {l1: [128, 256, 256], l0: [128, 256, 128]}, buffering: double}",
    );
    let Err(Error::Rejected(report)) = Session::new().run(recipe, &RunOptions::default()) else {
        panic!("L0B cannot hold this tile");
    };
    let recipe = &report.recipes[0];
    let l0b = recipe.chip.buffers.iter().find(|buffer| buffer.space == Space::L0b).unwrap();
    assert_eq!(
        (recipe.diagnostics[0].code, l0b.used, l0b.capacity),
        ("E203", 2 * 256 * 128 * 2, 64 << 10)
    );
}

#[test]
fn options_that_the_command_line_would_refuse_are_errors_here_too() {
    let (project, session) = (Project::with(&[("keep.txt", "mine")]), Session::new());
    let profile = |recipe, problems: Problems, options: &ProfileOptions| {
        session.profile(in_memory(recipe), &problems, options).unwrap_err().to_string()
    };
    let plain = ProfileOptions { advice: Effort::None, ..Default::default() };
    let short_filter = Details { filter: Some(Sizes(vec![8])), ..Default::default() };
    let page = ProfileOptions { html: Some(project.path("keep.txt")), ..Default::default() };
    let tune = |options| {
        let workload = Problems::from([16, 16, 16]).into();
        let options = TuneOptions { out: project.path("tuned"), ..options };
        session.tune(in_memory(RECIPE), &workload, &options).unwrap_err().to_string()
    };
    for (message, words) in [
        (profile(RECIPE, Problems::default(), &plain), "no shape is given"),
        (profile(RECIPE, [16, 16].into(), &plain), "MxNxK"),
        (
            profile(
                "{op: conv2d, dtype: f16}",
                Problems { details: short_filter, ..[1, 8, 9, 9].into() },
                &plain,
            ),
            "OxRxS",
        ),
        (profile(RECIPE, [16, 16, 16].into(), &page), "must end in .html"),
        (
            tune(TuneOptions { free: vec!["tiles".into()], ..Default::default() }),
            "`tiles` is no key",
        ),
        (
            tune(TuneOptions { variants: Some(0), ..Default::default() }),
            "--variants must be at least",
        ),
        (session.check([""; 0]).unwrap_err().to_string(), "no recipe is given"),
        (
            session.calibrate([""; 0], &CalibrateOptions::default()).unwrap_err().to_string(),
            "no table is given",
        ),
    ] {
        assert!(message.contains(words), "{message}");
    }
    assert_eq!(project.read("keep.txt"), "mine");
}

#[test]
fn an_interrupted_tuning_keeps_the_shapes_that_are_done() {
    let project = Project::with(&[]);
    let (steps, is_done) = (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicBool::new(false)));
    let (seen, sets, reads) = (steps.clone(), is_done.clone(), is_done.clone());
    let session =
        Session::new().stop_when(move || reads.load(Ordering::Relaxed)).on_event(move |event| {
            if let Event::StepDone(Some(summary)) = event {
                seen.lock().unwrap().push(summary.to_owned());
                sets.store(true, Ordering::Relaxed);
            }
        });
    let shapes = vec![[16, 32, 48].into(), [32, 32, 48].into()];
    let workload = Problems { shapes, ..Default::default() }.into();
    let options = TuneOptions { out: project.path("tuned"), ..Default::default() };
    let report = session.tune(in_memory(RECIPE), &workload, &options).unwrap();

    assert_eq!((report.ok, report.shapes.len(), report.untuned), (false, 1, 1));
    assert!(matches!(&steps.lock().unwrap()[..], [only] if only.starts_with("16x32x48")));
    assert!(Session::new().check(&report.files).unwrap().ok);
}

#[test]
fn a_recipe_in_memory_is_exported_with_its_text() {
    let project = Project::with(&[]);
    let options = ExportOptions::new(Target::Catlass, project.path("cpp"));
    let report = Session::new().export([in_memory("dtype: f16")], &options).unwrap();
    assert_eq!(report.changes.len(), report.files.len());
    assert!(Session::new().check([project.path("cpp/recipes")]).unwrap().ok);
}
