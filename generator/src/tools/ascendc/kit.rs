//! The headers and the small library that a program is built against, ready for one compiler.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::compiler::Compiler;
use crate::tools::error::{Context, Result};

macro_rules! embedded {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../../../../ascendc/", $path)))),*] };
}

const FILES: &[(&str, &str)] = embedded![
    "include/acl/acl.h",
    "include/acl/acl_rt.h",
    "include/api/arithmetic.h",
    "include/api/basics.h",
    "include/api/copies.h",
    "include/api/cube.h",
    "include/api/debugging.h",
    "include/api/fixpipe.h",
    "include/api/lacking.h",
    "include/api/masks.h",
    "include/api/movement.h",
    "include/api/parameters.h",
    "include/api/queues.h",
    "include/api/reductions.h",
    "include/api/selection.h",
    "include/api/sync.h",
    "include/api/tensors.h",
    "include/kernel_operator.h",
    "include/opdev/bfloat16.h",
    "include/opdev/fp16_t.h",
    "include/simulator/instructions.h",
    "include/simulator/interface.h",
    "include/simulator/intrinsics.h",
    "include/simulator/language.h",
    "include/simulator/numbers.h",
    "include/simulator/prelude.h",
    "include/tiling/platform/platform_ascendc.h",
    "include/utils/debug/asc_printf.h",
    "src/acl.cpp",
    "src/channel.cpp",
    "src/channel.h",
    "src/cores.cpp",
    "src/cores.h",
    "src/faults.cpp",
    "src/faults.h",
    "src/memory.cpp",
    "src/memory.h",
];

/// A folder in the user's cache.
pub(super) struct Kit(PathBuf);

impl Kit {
    pub fn prepare(compiler: &Compiler) -> Result<Self> {
        let cache =
            dirs::cache_dir().context("there is no folder for caches; set XDG_CACHE_HOME")?;
        let options = format!("{:?}", compiler.command());
        let kit =
            Self(cache.join("catlass-gen/ascendc").join(key((&compiler.version, options, FILES))));
        if !kit.library().exists() {
            kit.build(compiler).with_context(|| format!("cannot prepare {}", kit.0.display()))?;
        }
        Ok(kit)
    }

    pub fn headers(&self) -> PathBuf {
        self.0.join("include")
    }

    /// What every source file starts with. Compilers look for its precompiled form beside it.
    pub fn prelude(&self) -> PathBuf {
        self.headers().join("simulator/prelude.h")
    }

    pub fn library(&self) -> PathBuf {
        self.0.join("libsimulator.so")
    }

    /// Where programs are kept once they are built.
    pub fn builds(&self) -> PathBuf {
        self.0.join("builds")
    }

    /// A precompiled header holds its own path, so this works in place. The library comes last.
    fn build(&self, compiler: &Compiler) -> Result<()> {
        fs::create_dir_all(self.builds())?;
        let lock = fs::File::create(self.0.join("lock"))?;
        lock.lock()?;
        if self.library().exists() {
            return Ok(());
        }
        for (name, text) in FILES {
            let path = self.0.join(name);
            fs::create_dir_all(path.parent().unwrap_or(&self.0))?;
            fs::write(path, text)?;
        }
        let unfinished = self.0.join("unfinished.so");
        let [mut header, mut library] = [(); 2].map(|()| compiler.command());
        header.args(["-x", "c++-header"]).arg(self.prelude()).arg("-o");
        header.arg(self.prelude().with_extension(if compiler.is_clang() {
            "h.pch"
        } else {
            "h.gch"
        }));
        let sources = FILES.iter().map(|(name, _)| self.0.join(name));
        library.args(sources.filter(|path| path.extension().is_some_and(|it| it == "cpp")));
        library
            .args(["-O2", "-shared", "-o"])
            .arg(&unfinished)
            .arg(define_path("CATLASS_SIM_HEADERS", &self.headers()));
        [header, library]
            .par_iter_mut()
            .try_for_each(|step| compiler.run(step.arg("-I").arg(self.headers())).map(drop))?;
        Ok(fs::rename(unfinished, self.library())?)
    }
}

/// A folder's name for whatever decides its contents.
pub(super) fn key(inputs: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Defines a macro as a string literal, in which no byte of the path can mean anything else.
fn define_path(name: &str, path: &Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("\\{byte:03o}"));
    format!("-D{name}=\"{}\"", String::from_iter(bytes))
}
