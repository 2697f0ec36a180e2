//! Generates the stored recipes' kernels and, under clippy, random ones too.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use catlass_gen::Builder;

/// Text that would break out of a string or a comment, and numbers that clippy has opinions on.
const HOSTILE: &str = r#"
name: '"); panic!(); /* {{ x }} \'
dtype: f16
epilogue: [{scale: 3.14159}, {clamp: [-.inf, 1e30]}]
register: {library: "\" } */", priority: -5, prefer: [{m: 1}, {n: [0, 9], k: [4, 4]}]}
"#;

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    if cfg!(clippy) {
        generate_random(&out)?;
    }
    Builder::new().recipes("../format1/recipes").generate()?;
    Ok(())
}

fn generate_random(out: &Path) -> Result<(), Box<dyn Error>> {
    // `gen` is a keyword, so it cannot be a module's name as it stands.
    let chosen = [("hostile", HOSTILE), ("gen", "dtype: f32")];
    let mut builder = Builder::new();
    for (name, recipe) in chosen {
        builder = builder.recipes(save(out, name, recipe)?);
    }
    for seed in 0..150 {
        let recipe = test_recipes::recipe(&mut fastrand::Rng::with_seed(seed));
        let file = save(out, &seed.to_string(), &recipe.to_string())?;
        if !matches!(Builder::new().recipes(&file).check(), Err(catlass_gen::Error::Rejected(_))) {
            builder = builder.recipes(file);
        }
    }
    builder.generate()?;
    Ok(fs::rename(out.join("kernels.rs"), out.join("random.rs"))?)
}

/// The builder tells cargo to watch each recipe, so a file that looked new would rerun this script
/// in every build. It is therefore dated long ago.
fn save(out: &Path, name: &str, recipe: &str) -> std::io::Result<PathBuf> {
    let path = out.join(format!("{name}.yaml"));
    fs::write(&path, recipe)?;
    fs::File::options().write(true).open(&path)?.set_modified(std::time::UNIX_EPOCH)?;
    Ok(path)
}
