//! The source files that `simulate` is given, by themselves or as an exported project.

use std::fs;
use std::path::{Path, PathBuf};

use catlass_runtime::Soc;

use super::SimulateOptions;
use super::build::Sources;
use crate::recipe::DEFAULT_SOC;
use crate::tools::error::{Context, Result, bail, ensure};
use crate::tools::export::Architecture;

const EXTENSIONS: [&str; 5] = ["asc", "cce", "cpp", "cc", "cxx"];

pub(super) struct Given {
    pub soc: Soc,
    pub sources: Sources,
}

impl Given {
    /// `chip` is the one that the user has asked for, if any.
    pub fn read(
        paths: &[impl AsRef<Path>],
        chip: Option<&Soc>,
        options: &SimulateOptions,
    ) -> Result<Self> {
        let mut given = match paths {
            [folder] if folder.as_ref().join("include/catlass_kernels.h").is_file() => {
                Self::project(folder.as_ref(), chip, options.with.is_some())?
            }
            _ => {
                ensure!(options.with.is_none(), "--with needs the folder of an exported project");
                let soc = chip.cloned().map_or_else(|| Soc::named(DEFAULT_SOC), Ok)?;
                let mut device = Vec::new();
                for path in paths {
                    device.extend(files_at(path.as_ref())?);
                }
                ensure!(!device.is_empty(), "a program needs a source file");
                Self { soc, sources: Sources { device, ..Sources::default() } }
            }
        };
        given.sources.include.extend_from_slice(&options.include);
        given.sources.defines.extend_from_slice(&options.defines);
        Ok(given)
    }

    /// The kernels for one chip's architecture: by default, for the chip of the first.
    fn project(folder: &Path, chip: Option<&Soc>, is_library: bool) -> Result<Self> {
        let (mut soc, mut device) = (chip.cloned(), Vec::new());
        for kernel in files_at(&folder.join("kernels"))? {
            let recipe = folder.join("recipes").join(kernel.file_name().unwrap_or_default());
            // A file of the user's own has no recipe, and is no part of the build.
            let Ok(text) = fs::read_to_string(recipe.with_extension("yaml")) else { continue };
            let named = text.lines().find_map(|line| line.strip_prefix("soc: "));
            let own = Soc::named(named.unwrap_or(DEFAULT_SOC).trim())?;
            if Architecture::of(soc.get_or_insert_with(|| own.clone())) == Architecture::of(&own) {
                device.push(kernel);
            }
        }
        let Some(soc) = soc.filter(|_| !device.is_empty()) else {
            let chip = chip.map_or("any chip", Soc::name);
            bail!("{} has no kernel for {chip}; export it again, with --soc", folder.display());
        };
        ensure!(
            folder.join("src/signature.cpp").is_file(),
            "{} is from an earlier release; export it again",
            folder.display()
        );
        let mut host = files_at(&folder.join("src"))?;
        host.extend((!is_library).then(|| folder.join("bench/main.cpp")));
        let include = vec![folder.join("include"), folder.join("src")];
        Ok(Self {
            soc,
            sources: Sources { device, host, include, defines: Vec::new(), is_library },
        })
    }
}

/// A file itself, or the source files directly in a folder.
pub(super) fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let mut within =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    within.retain(|file| {
        file.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known))
    });
    ensure!(!within.is_empty(), "{} has no .asc or .cpp file", path.display());
    within.sort();
    Ok(within)
}
