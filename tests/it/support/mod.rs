//! What the tests share.

mod case;
mod folders;
mod numbers;
mod problem;
mod program;
pub mod random;
mod steps;

use catlass_runtime::kernel::gemm::Gemm;

pub use self::case::Case;
pub use self::folders::{Files, files};
pub use self::problem::{Conv, Problem};
pub use self::program::Project;

/// The interpreted kernel of a recipe, or its rejection.
pub fn try_kernel(recipe: &str) -> catlass_gen::Result<Gemm> {
    let project = Project::with(&[("case.yaml", recipe)]);
    Ok(catlass_gen::load(project.path("case.yaml"))?.iter().next().unwrap().clone())
}

/// The number of seeded cases that `CATLASS_CASES` asks for, in place of a quick sample.
pub fn cases() -> Option<usize> {
    std::env::var("CATLASS_CASES").ok().map(|count| count.parse().unwrap())
}
