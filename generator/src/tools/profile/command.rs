//! The profiler's options and steps.

use std::path::PathBuf;

use super::{Effort, Files, Profile, ProfileReport};
use crate::tools::candidates::Candidates;
use crate::tools::error::ensure;
use crate::tools::problems::Problem;
use crate::tools::reader::Reader;
use crate::tools::simulate::Workload;
use crate::tools::{Conditions, Event, Problems, RecipeSource, Result, Session};

/// The options of [`Session::profile`]. The files show one launch, so they need exactly one shape.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default)]
pub struct ProfileOptions {
    /// The number of cores, and the state of L2.
    pub conditions: Conditions,
    /// `alpha` and `beta` of a linear combination. Each is 1 by default.
    pub scalars: Vec<(String, f32)>,
    /// How many changes to the recipe to try.
    pub advice: Effort,
    /// Where to write a self-contained page with the timeline, the roofline and the buffer map.
    pub html: Option<PathBuf>,
    /// Where to write the timeline for Perfetto.
    pub trace: Option<PathBuf>,
    /// A folder for `OpBasicInfo.csv` and `PipeUtilization.csv`, as the vendor's profiler writes them.
    pub csv: Option<PathBuf>,
}

impl Session {
    /// Simulates a recipe's time at some shapes, without values or hazard checks. The report says
    /// what bounds the time, and which changes to the recipe shorten it.
    pub fn profile(
        &self,
        recipe: impl Into<RecipeSource>,
        problems: &Problems,
        options: &ProfileOptions,
    ) -> Result<ProfileReport> {
        let wanted = Files::new(&options.html, &options.trace, &options.csv)?;
        let mut reader = Reader::new(self)?;
        let (plan, gemm) = reader.kernel(recipe.into(), self.chip())?;
        let (recipe, table) = (&plan.config.recipe, &problems.table);
        let problems = problems.read_for(self, recipe)?;
        ensure!(
            wanted.paths().next().is_none() || problems.len() == 1,
            "--html, --trace and --csv show one launch, and there are {} shapes",
            problems.len()
        );
        reader.files_read.extend(table.clone());
        reader.check_outputs(wanted.paths())?;

        if problems.len() > 1 {
            self.report(Event::Started(problems.len()));
        }
        let candidates = Candidates::new(reader.templates.clone());
        // The files show every wave, and a shorter launch could not be the exported C++.
        let abridges = wanted.paths().next().is_none() && self.is_interpreted();
        let (mut shapes, mut files) = (Vec::new(), Vec::new());
        for Problem { shape, details } in &problems {
            let workload = Workload::new(recipe, Some(shape), details, &mut [], &options.scalars)?;
            let mut profile = Profile::measure(
                &plan,
                &gemm,
                workload,
                options.conditions,
                abridges.then_some(&candidates),
            )?;
            profile.advise(&candidates, options.advice, shape, details);
            files.extend(wanted.write(&profile.view(), |spans| profile.timeline(spans))?);
            shapes.push(profile.to_report());
            self.report(Event::StepDone(None));
        }
        Ok(ProfileReport { is_table: shapes.len() > 1 || table.is_some(), shapes, files })
    }
}
