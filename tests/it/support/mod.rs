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

/// Whether a random recipe is legal. It must be well formed, so only the chip's rules may reject it.
#[track_caller]
pub fn is_legal(recipe: &str) -> bool {
    match try_kernel(recipe) {
        Ok(_) => true,
        Err(catlass_gen::Error::Rejected(why)) if why.codes().all(|it| it > "E1") => false,
        Err(error) => panic!("{recipe}: {error}"),
    }
}

/// Runs each project's `r.yaml` with its options, and gives how many there were.
#[track_caller]
pub fn verify_each(problems: impl Iterator<Item = (Project, String)>) -> usize {
    let verify = |(project, options): &(Project, String)| {
        let outcome = project.run(&format!("run r.yaml {options}"));
        assert!(outcome.status == 0, "{} {options}: {}", project.read("r.yaml"), outcome.stderr);
    };
    problems.inspect(verify).count()
}
