//! Measured times, each with the kernel that can simulate it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use catlass_runtime::kernel::gemm::Gemm;
use catlass_runtime::{Soc, calibration};

use super::probe::{self, Probe};
use crate::check::Plan;
use crate::recipe;
use crate::tools::error::{Context, Result, bail, ensure, invalid};
use crate::tools::format::micros;
use crate::tools::problems::{Columns, Problem};
use crate::tools::reader::Reader;
use crate::tools::shape::Details;
use crate::tools::sheet::{Row, Sheet};
use crate::tools::simulate::{Cache, Conditions, Roofline, Workload};

/// A fit simulates each about a hundred times.
const MAX_ROWS: usize = 5000;

/// The least that has been published for any launch.
const LEAST_LAUNCH_US: f64 = 1.1;

pub(crate) struct Measurement {
    /// The file and the line.
    pub place: String,
    /// The recipe and the shape, as written.
    pub recipe: String,
    pub shape: String,
    /// Rows of one group are left out of a fit together.
    pub group: Option<String>,
    pub soc: Soc,
    pub conditions: Conditions,
    pub time_us: f64,
    kernel: Kernel,
}

type Built = (Plan, Gemm);

enum Kernel {
    Recipe(Arc<Built>, Problem),
    Probe(Probe),
}

impl Measurement {
    /// The row's simulated time on its own chip, with these parameters in place of the chip's.
    pub fn simulate(&self, parameters: &[calibration::Parameter]) -> Result<f64> {
        let time = || {
            let mut npu = self.conditions.device(&calibration::with(&self.soc, parameters))?;
            let reports = match &self.kernel {
                Kernel::Recipe(kernel, problem) => {
                    let workload = Workload::of(&kernel.0.config.recipe, problem)?;
                    self.conditions.launches(&mut npu, &kernel.1, &workload)?
                }
                Kernel::Probe(probe) => {
                    let launch = probe.launch(&mut npu)?;
                    self.conditions.repeat(&mut npu, |npu| Ok(npu.launch(launch.clone())?))?
                }
            };
            let time_us = reports.last().map_or(0.0, |report| report.time_us);
            ensure!(time_us > 0.0, "the problem is empty, and launches nothing");
            Ok(time_us)
        };
        time().with_context(|| self.place.clone())
    }

    pub fn is_probe(&self) -> bool {
        matches!(self.kernel, Kernel::Probe(_))
    }

    /// Equal for rows that measure the same kernel on the same problem and chip.
    pub fn identity(&self) -> String {
        match &self.kernel {
            Kernel::Recipe(_, problem) => {
                format!("{} {problem:?} {}", self.recipe, self.soc.name())
            }
            Kernel::Probe(probe) => format!("{probe:?} {}", self.soc.name()),
        }
    }

    fn refuse_impossible(&self) -> Result<()> {
        let Self { soc, conditions, time_us, .. } = self;
        conditions.device(soc)?;
        let (compute_us, hbm_bytes) = match &self.kernel {
            Kernel::Recipe(kernel, problem) => {
                let config = &kernel.0.config;
                let workload = Workload::of(&config.recipe, problem)?;
                let roofline = Roofline::of(&workload, config.dataflow().factors[0], *conditions);
                (roofline.compute_us, roofline.hbm_bytes)
            }
            Kernel::Probe(probe) => (0.0, probe.hbm_bytes(soc, conditions.cache)),
        };
        let memory_us = hbm_bytes / (calibration::timing(soc).hbm_gb_s * 1e3);
        let (floor_us, cause, hint) = match compute_us > *time_us {
            true => (compute_us, "its cubes need", "are the shape and `cores` right"),
            false => (memory_us, "its HBM needs", "was the cache warm"),
        };
        ensure!(*time_us > 0.0, "`time_us` must be more than 0, not {time_us}");
        ensure!(
            *time_us >= LEAST_LAUNCH_US,
            "no {} can do this in {time_us} µs: the smallest kernels take {LEAST_LAUNCH_US} µs. Is the time in µs?",
            soc.name()
        );
        // A board's clocks may be a little above the nominal ones.
        ensure!(
            *time_us > 0.95 * floor_us,
            "no {} can do this in {time_us} µs: {cause} {} µs. Is the time in µs, and {hint}?",
            soc.name(),
            micros(floor_us)
        );
        Ok(())
    }
}

/// The rows of all files. Paths in a file start from its folder.
pub(super) fn read(files: &[PathBuf], reader: &mut Reader) -> Result<Vec<Measurement>> {
    reader.files_read.extend_from_slice(files);
    let session = reader.session;
    let mut rows = Rows { reader, kernels: HashMap::new(), count: 0 };
    let mut all = Vec::new();
    for file in files {
        let forms: [&[&str]; 2] =
            [&["recipe", "shape", "time_us"], &["recipe", "m", "n", "k", "time_us"]];
        let folder = file.parent().unwrap_or(Path::new(""));
        let sheet = Sheet::read(session, file, &forms, MAX_ROWS)?;
        let columns = Columns::of(&sheet);
        columns.notes.iter().for_each(|note| session.note(note));
        all.extend(sheet.try_map(|row| rows.measurement(row, &columns, folder))?);
    }
    Ok(all)
}

struct Rows<'a, 's> {
    reader: &'a mut Reader<'s>,
    /// The kernels built so far, by the recipe's path and the cell that names its chip.
    kernels: HashMap<(PathBuf, Option<String>), Arc<Built>>,
    count: usize,
}

impl Rows<'_, '_> {
    fn measurement(&mut self, row: Row, columns: &Columns, folder: &Path) -> Result<Measurement> {
        self.count += 1;
        ensure!(self.count <= MAX_ROWS, "there may be {MAX_ROWS} measurements");
        let (recipe, chip) = (row.require("recipe")?, row.get("soc")?);
        let soc = match self.reader.session.chip() {
            None => chip.map(|name| recipe::find_soc(name, folder)).transpose()?,
            given => given.cloned(),
        };
        let soc_file = chip.filter(|name| recipe::is_path(name)).map(|name| folder.join(name));
        self.reader.files_read.extend(soc_file);
        let (kernel, soc, shape) = match recipe.to_lowercase().strip_prefix(probe::PREFIX) {
            Some(name) => (
                Kernel::Probe(Probe::of_row(name, row)?),
                soc.ok_or_else(|| invalid!("a probe needs a `soc`"))?,
                row.require("shape")?.to_owned(),
            ),
            None => {
                let kernel = self.kernel(find_recipe(recipe, folder)?, chip, soc)?;
                let (problem, operands) = columns.read(row, &Details::default(), None)?;
                problem.check(&operands, &kernel.0.config.recipe)?;
                let (soc, shape) = (kernel.0.config.recipe.soc.clone(), problem.shape.to_string());
                (Kernel::Recipe(kernel, problem), soc, shape)
            }
        };
        let cache = row.get("cache")?.map(|cell| {
            Cache::ALL
                .into_iter()
                .find(|cache| cell.eq_ignore_ascii_case(cache.name()))
                .ok_or_else(|| invalid!("`cache` is cold or warm, not `{cell}`"))
        });
        let measurement = Measurement {
            place: row.place(),
            recipe: recipe.to_owned(),
            shape,
            group: row.get("group")?.map(str::to_owned),
            soc,
            conditions: Conditions {
                cores: row.whole("cores")?,
                cache: cache.transpose()?.unwrap_or_default(),
                has_run: false,
            },
            time_us: row.decimal("time_us")?,
            kernel,
        };
        measurement.refuse_impossible().map(|()| measurement)
    }

    fn kernel(
        &mut self,
        path: PathBuf,
        chip: Option<&str>,
        soc: Option<Soc>,
    ) -> Result<Arc<Built>> {
        let key = (path, chip.map(str::to_owned));
        if let Some(kernel) = self.kernels.get(&key) {
            return Ok(kernel.clone());
        }
        let (plan, gemm) = self.reader.kernel((&key.0).into(), soc.as_ref())?;
        Ok(self.kernels.entry(key).or_insert(Arc::new((plan, gemm))).clone())
    }
}

/// Finds a recipe by its path from the table's folder or the current folder, or by its name there
/// or in `recipes`.
fn find_recipe(written: &str, folder: &Path) -> Result<PathBuf> {
    let (path, named) = (written.replace('\\', "/"), format!("{written}.yaml"));
    let folders = [folder, Path::new("")];
    let places = folders.into_iter().flat_map(|folder| {
        [folder.join(&path), folder.join(&named), folder.join("recipes").join(&named)]
    });
    match places.into_iter().find(|place| place.is_file()) {
        Some(found) => Ok(found),
        None => bail!("there is no recipe {}", folder.join(path).display()),
    }
}
