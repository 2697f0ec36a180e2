//! A recipe's kernel whose instructions come from its exported C++, called through the project's C API.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use catlass_runtime::kernel::gemm::{AttentionProblem, Binder, Gemm};
use catlass_runtime::kernel::{Global, Launch};
use catlass_runtime::program::Guest;

use super::build::{Builder, Sources, keep};
use super::kit::key;
use super::process;
use super::sources::files_at;
use crate::check::Plan;
use crate::emit::Templates;
use crate::interpret::GemmProgram;
use crate::load;
use crate::recipe::{Op, Recipe};
use crate::tools::error::{Context, Result};
use crate::tools::export::{self, Project};

const DRIVER: &str = include_str!("../../../../templates/export/driver.cpp");
/// The driver's `CK_SHARED`.
const SHARED: usize = usize::MAX;

/// The plan is for one chip.
pub(crate) fn exported_kernel(plan: &Plan, templates: &Templates) -> Result<Gemm> {
    let recipe = plan.config.recipe.clone();
    let project = export::ascendc::project(std::slice::from_ref(plan), templates)?;
    let builder = Builder::new(&recipe.soc)?;
    let folder = save(project, &builder.kit.builds())?;
    let program = builder.build(&Sources {
        device: files_at(&folder.join("kernels"))?,
        host: files_at(&folder.join("src"))?,
        include: vec![folder.join("include"), folder.join("src")],
        ..Sources::default()
    })?;
    let rust = Arc::new(GemmProgram::compile(plan, templates)?);
    Ok(Gemm::new(load::spec(plan), move |call| {
        prepare(call, &recipe, &rust, &program.program)
            .map_err(|error| catlass_runtime::Error::Invalid(error.to_string()))
    }))
}

/// Writes the project to a folder that is named for its text, so that a hazard's line can be opened.
fn save(mut project: Project, cache: &Path) -> Result<PathBuf> {
    project.files.insert("src/driver.cpp".into(), DRIVER.to_owned());
    let folder = cache.join(key(&project.files));
    if keep(&folder).is_err() {
        let work = tempfile::tempdir_in(cache)?;
        for (name, text) in &project.files {
            let path = work.path().join(name);
            fs::create_dir_all(path.parent().unwrap_or(cache))?;
            fs::write(path, text)?;
        }
        // Another run may have written the same project meanwhile.
        fs::rename(work.path(), &folder).or_else(|error| keep(&folder).map_err(|_| error))?;
    }
    Ok(folder)
}

/// The Rust kernel's launch lends its tensors and the sizes of its workspaces. The tiling, the blocks
/// and every instruction are the C++'s own.
fn prepare(
    mut call: Binder,
    recipe: &Recipe,
    rust: &Arc<GemmProgram>,
    driver: &Path,
) -> Result<Launch> {
    let (problem, request) = (call.problem(), call.request().clone());
    let attention = recipe.op.attention().map(|_| AttentionProblem::of(&request)).transpose()?;
    let tensors = export::parameters(recipe).into_iter();
    // Only an optional tensor can be missing from a call that the kernel supports.
    let tensors =
        Vec::from_iter(tensors.filter_map(|it| Some((it.name, call.tensor(it.name).ok()?))));
    let [alpha, beta] =
        ["alpha", "beta"].map(|name| call.scalar(name).map_or(0, f32::to_bits) as usize);
    let guest = Guest(rust.prepare(call)?);

    let (window, is_conv) = (problem.window, recipe.op == Op::Conv2d);
    let k = if is_conv { tensors[0].1.cols() } else { problem.k };
    let products = if recipe.op.groups().is_some() { 1 } else { problem.matrices };
    let batch = attention.map_or(products, |it| it.batch);
    let sliding = [
        [window.height(), window.width(), window.filter_height(), window.filter_width()],
        [window.stride_y(), window.stride_x(), window.dilation_y(), window.dilation_x()],
        [window.pad_top(), window.pad_left(), window.pad_bottom(), window.pad_right()],
    ];
    let mut numbers = vec![problem.m, problem.n, k, batch, problem.cores, alpha, beta];
    numbers.extend(sliding.as_flattened().iter().map(|&it| if is_conv { it } else { 0 }));
    numbers.push(window.groups());
    numbers.extend(attention.map_or([0; 5], |it| {
        let [scale, softcap] = [it.scale, it.softcap].map(|number| number.to_bits() as usize);
        [it.heads, it.kv_heads, request.inputs[1].shape()[0], scale, softcap]
    }));
    let mut lists = guest.indices()?;
    lists.resize(2, Vec::new());
    for list in lists.into_iter().chain([guest.allocations().collect()]) {
        numbers.push(list.len());
        numbers.extend(list);
    }
    let mut command = Command::new(driver);
    command.args(numbers.iter().map(usize::to_string));
    for &(name, tensor) in &tensors {
        let mut place = place_of(name, tensor, &guest)?;
        // The kernel's view of attention's dense tensors may have joined heads, which the C API takes apart.
        place[2..].iter_mut().filter(|_| attention.is_some()).for_each(|gap| *gap = 0);
        command.arg(name).args(place.map(|it| it.to_string()));
    }
    process::host(&mut command, guest, &request.soc)
}

/// A tensor's allocation, its offset there, its pitch and its stride.
fn place_of(name: &str, tensor: Global, guest: &Guest) -> Result<[usize; 4]> {
    let stride = guest.stride_of(tensor).with_context(|| {
        format!("the exported C API takes a batch with one stride, and `{name}` is broadcast along only some of its axes")
    })?;
    let stride = if stride == 0 { SHARED } else { stride * 8 / tensor.dtype().bits() };
    let [allocation, offset] = Guest::start_of(tensor);
    Ok([allocation, offset, tensor.pitch(), stride])
}
