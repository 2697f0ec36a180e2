//! Builds a program: preprocesses its files, rewrites them, and compiles them for each kind of core.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use catlass_runtime::Soc;
use rayon::prelude::*;

use super::compiler::Compiler;
use super::kit::{Kit, key};
use super::rewrite::{Kind, Rewritten, rewrite};
use crate::tools::error::Result;

/// What has not been used for this long leaves the cache.
const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// What a program is built from.
#[derive(Default)]
pub(super) struct Sources {
    /// The files that may have code for the cores.
    pub device: Vec<PathBuf>,
    /// Those that have none, and so are compiled once.
    pub host: Vec<PathBuf>,
    pub include: Vec<PathBuf>,
    pub defines: Vec<String>,
    /// Whether they make a shared library, which another program loads.
    pub is_library: bool,
}

pub(super) struct Builder<'a> {
    compiler: Compiler,
    pub kit: Kit,
    soc: &'a Soc,
}

/// A program, and the files that it was built from.
pub(super) struct Built {
    pub program: PathBuf,
    pub files_read: Vec<PathBuf>,
}

/// One source file, ready to compile for one kind of core.
struct Unit {
    code: Rewritten,
    /// Its object file in the cache.
    object: PathBuf,
}

impl<'a> Builder<'a> {
    pub fn new(soc: &'a Soc) -> Result<Self> {
        let compiler = Compiler::find()?;
        Ok(Self { kit: Kit::prepare(&compiler)?, compiler, soc })
    }

    /// The host code is compiled with one kind of core's. If the other kind is needed too, it is a library
    /// whose symbols are all its own, and whose host code never runs.
    pub fn build(&self, sources: &Sources) -> Result<Built> {
        let (host, for_vectors) = rayon::join(
            || self.translate(sources, &sources.host, false),
            || self.translate(sources, &sources.device, false),
        );
        let (host, for_vectors) = (host?, for_vectors?);
        let for_cubes = || self.translate(sources, &sources.device, true);
        let all_are = |kind| for_vectors.iter().flat_map(|it| &it.code.kinds).all(|&it| it == kind);
        let (main, beside) = match (all_are(Kind::Vector), all_are(Kind::Cube)) {
            (true, _) => (for_vectors, Vec::new()),
            (false, true) => (for_cubes()?, Vec::new()),
            (false, false) => (for_vectors, for_cubes()?),
        };
        let units = Vec::from_iter(main.iter().chain(&beside).chain(&host));
        let objects = Vec::from_iter(units.iter().map(|unit| &unit.object));
        let folder = self.kit.builds().join(key((objects, sources.is_library)));
        if !folder.exists() {
            self.forget_old_builds();
            units.par_iter().with_max_len(1).try_for_each(|unit| self.compile(unit))?;
            self.link([&main, &beside, &host], sources.is_library, &folder)?;
        }
        keep(&folder)?;
        let mut files_read =
            Vec::from_iter(units.iter().flat_map(|it| included_files(&it.code.text)));
        files_read.sort();
        files_read.dedup();
        files_read.retain(|path| path.is_file());
        Ok(Built { program: folder.join("program"), files_read })
    }

    fn translate(&self, sources: &Sources, files: &[PathBuf], for_cube: bool) -> Result<Vec<Unit>> {
        let translate = |(index, source): (usize, &PathBuf)| {
            let mut command = self.compiler.command();
            command.args(
                self.chip_macros(for_cube)
                    .iter()
                    .chain(&sources.defines)
                    .map(|it| format!("-D{it}")),
            );
            for folder in sources.include.iter().chain([&self.kit.headers()]) {
                command.arg("-I").arg(folder);
            }
            // The prelude's text is left out, since its precompiled form comes first in the next step.
            command.arg("-imacros").arg(self.kit.prelude()).args(["-E", "-x", "c++"]);
            let is_like_option = source.as_os_str().as_encoded_bytes().starts_with(b"-");
            command.arg(Path::new(if is_like_option { "." } else { "" }).join(source));
            let code = rewrite(
                &String::from_utf8_lossy(&self.compiler.run(&mut command)?),
                index,
                for_cube,
            );
            // Only a core's code reports its lines, so projects in any folder share the rest.
            let is_on_host = sources.host.contains(source);
            let lines = code.text.lines().filter(|line| !(is_on_host && line.starts_with("# ")));
            let object = self.kit.builds().join(key(Vec::from_iter(lines))).with_extension("o");
            Ok(Unit { code, object })
        };
        files.par_iter().enumerate().map(translate).collect()
    }

    /// What the vendor's compiler defines. CATLASS's build adds the same architecture under its own name.
    fn chip_macros(&self, for_cube: bool) -> Vec<String> {
        let architecture = self.soc.npu_arch();
        let core = if architecture == 3510 { 310 } else { 220 };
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

    fn compile(&self, Unit { code, object }: &Unit) -> Result<()> {
        if keep(object).is_ok() {
            return Ok(());
        }
        let work = tempfile::tempdir_in(self.kit.builds())?;
        let [source, unfinished] = ["unit.cpp", "unit.o"].map(|name| work.path().join(name));
        fs::write(&source, &code.text)?;
        let mut command = self.compiler.command();
        command.arg("-I").arg(self.kit.headers()).arg("-include").arg(self.kit.prelude());
        self.compiler.run(command.arg("-c").arg(&source).arg("-o").arg(&unfinished))?;
        Ok(fs::rename(unfinished, object)?)
    }

    fn link(
        &self,
        [main, beside, host]: [&[Unit]; 3],
        is_library: bool,
        folder: &Path,
    ) -> Result<()> {
        let work = tempfile::tempdir_in(self.kit.builds())?;
        let link = |own: &[Unit], name: &str, options: &[&str]| {
            let mut command = self.compiler.command();
            command.current_dir(work.path()).args(own.iter().chain(host).map(|unit| &unit.object));
            command.arg(self.kit.library()).args(["-pthread", "-o", name]);
            self.compiler.run(command.args(options)).map(drop)
        };
        let mut options = Vec::from_iter(is_library.then_some("-shared"));
        if !beside.is_empty() {
            link(beside, "libcube.so", &["-shared"])?;
            options.extend(["-Wl,--no-as-needed", "libcube.so", "-Wl,-rpath,$ORIGIN"]);
        }
        link(main, "program", &options)?;
        // Another run may have built the same program meanwhile.
        Ok(fs::rename(work.path(), folder)
            .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?)
    }

    fn forget_old_builds(&self) {
        for entry in fs::read_dir(self.kit.builds()).into_iter().flatten().flatten() {
            let age =
                entry.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
            if age.is_some_and(|age| age > KEPT_FOR) {
                _ = fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path()));
            }
        }
    }
}

/// Marks something in the cache as used just now.
pub(super) fn keep(path: &Path) -> std::io::Result<()> {
    fs::File::open(path)?.set_modified(SystemTime::now())
}

/// From the preprocessor's line markers, as in `# 1 "kernel.h" 1`.
fn included_files(text: &str) -> impl Iterator<Item = PathBuf> {
    text.lines().filter_map(|line| Some(line.strip_prefix("# 1 \"")?.rsplit_once('"')?.0.into()))
}
