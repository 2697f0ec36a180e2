//! Builds a program: preprocesses its files, rewrites them, and compiles them for each kind of core.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use catlass_runtime::Soc;
use rayon::prelude::*;

use super::SimulateOptions;
use super::compiler::Compiler;
use super::kit::{Kit, key};
use super::rewrite::{Kind, Rewritten, rewrite};
use crate::tools::error::Result;

/// A build that has not run for this long leaves the cache.
const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct Builder<'a> {
    pub compiler: Compiler,
    pub kit: Kit,
    pub soc: &'a Soc,
    pub sources: &'a [PathBuf],
    pub options: &'a SimulateOptions,
}

/// A program, and the files that it was built from.
pub(super) struct Built {
    pub program: PathBuf,
    pub files_read: Vec<PathBuf>,
}

impl Builder<'_> {
    /// The host code is compiled with one kind of core's. If the other kind is needed too, it is a library
    /// whose symbols are all its own, and whose host code never runs.
    pub fn build(&self) -> Result<Built> {
        let for_vectors = self.translate(false)?;
        let all_are = |kind| for_vectors.iter().flat_map(|it| &it.kinds).all(|&it| it == kind);
        let (main, beside) = match (all_are(Kind::Vector), all_are(Kind::Cube)) {
            (true, _) => (for_vectors, Vec::new()),
            (false, true) => (self.translate(true)?, Vec::new()),
            (false, false) => (for_vectors, self.translate(true)?),
        };
        let texts = || main.iter().chain(&beside).map(|it| it.text.as_str());
        let folder = self.kit.builds().join(key(Vec::from_iter(texts())));
        if !folder.exists() {
            self.forget_old_builds();
            self.compile(&main, &beside, &folder)?;
        }
        fs::File::open(&folder)?.set_modified(SystemTime::now())?;
        let mut files_read = Vec::from_iter(texts().flat_map(included_files));
        files_read.sort();
        files_read.dedup();
        files_read.retain(|path| path.is_file());
        Ok(Built { program: folder.join("program"), files_read })
    }

    fn translate(&self, for_cube: bool) -> Result<Vec<Rewritten>> {
        let translate = |(index, source): (usize, &PathBuf)| {
            let mut command = self.compiler.command();
            command.args(
                self.chip_macros(for_cube)
                    .iter()
                    .chain(&self.options.defines)
                    .map(|it| format!("-D{it}")),
            );
            for folder in self.options.include.iter().chain([&self.kit.headers()]) {
                command.arg("-I").arg(folder);
            }
            // The prelude's text is left out, since its precompiled form comes first in the next step.
            command.arg("-imacros").arg(self.kit.prelude()).args(["-E", "-x", "c++"]);
            let is_like_option = source.as_os_str().as_encoded_bytes().starts_with(b"-");
            command.arg(Path::new(if is_like_option { "." } else { "" }).join(source));
            Ok(rewrite(
                &String::from_utf8_lossy(&self.compiler.run(&mut command)?),
                index,
                for_cube,
            ))
        };
        self.sources.par_iter().enumerate().map(translate).collect()
    }

    /// What the vendor's compiler defines. CATLASS's build adds the same architecture under its own name.
    fn chip_macros(&self, for_cube: bool) -> Vec<String> {
        let [architecture, core] =
            if self.soc.fixpipe_reaches_ub() { [3510, 310] } else { [2201, 220] };
        let (unit, number) = if for_cube { ("CUBE", 1) } else { ("VEC", 2) };
        vec![
            format!("__NPU_ARCH__={architecture}"),
            format!("CATLASS_ARCH={architecture}"),
            format!("__CCE_AICORE__={core}"),
            format!("__DAV_{unit}__"),
            format!("__DAV_C{core}_{unit}__"),
            format!("CATLASS_SIM_CORE={number}"),
        ]
    }

    fn compile(&self, main: &[Rewritten], beside: &[Rewritten], folder: &Path) -> Result<()> {
        let work = tempfile::tempdir_in(self.kit.builds())?;
        let compile = |(index, unit): (usize, &Rewritten)| -> Result<PathBuf> {
            let [source, object] =
                ["cpp", "o"].map(|kind| work.path().join(format!("{index}.{kind}")));
            fs::write(&source, &unit.text)?;
            let mut command = self.compiler.command();
            command.arg("-I").arg(self.kit.headers()).arg("-include").arg(self.kit.prelude());
            self.compiler.run(command.arg("-c").arg(&source).arg("-o").arg(&object))?;
            fs::remove_file(source)?;
            Ok(object)
        };
        let units = Vec::from_iter(main.iter().chain(beside));
        let objects = units.into_par_iter().enumerate().map(compile).collect::<Result<Vec<_>>>()?;

        let link = |objects: &[PathBuf], name: &str, options: &[&str]| {
            let mut command = self.compiler.command();
            command.current_dir(work.path()).args(objects).arg(self.kit.library());
            self.compiler.run(command.args(["-pthread", "-o", name]).args(options)).map(drop)
        };
        let (own, others) = objects.split_at(main.len());
        if others.is_empty() {
            link(own, "program", &[])?;
        } else {
            link(others, "libcube.so", &["-shared"])?;
            link(own, "program", &["-Wl,--no-as-needed", "libcube.so", "-Wl,-rpath,$ORIGIN"])?;
        }
        objects.iter().try_for_each(fs::remove_file)?;
        // Another run may have built the same program meanwhile.
        Ok(fs::rename(work.path(), folder)
            .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?)
    }

    fn forget_old_builds(&self) {
        for entry in fs::read_dir(self.kit.builds()).into_iter().flatten().flatten() {
            let age =
                entry.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
            if age.is_some_and(|age| age > KEPT_FOR) {
                _ = fs::remove_dir_all(entry.path());
            }
        }
    }
}

/// From the preprocessor's line markers, as in `# 1 "kernel.h" 1`.
fn included_files(text: &str) -> impl Iterator<Item = PathBuf> {
    text.lines().filter_map(|line| Some(line.strip_prefix("# 1 \"")?.rsplit_once('"')?.0.into()))
}
