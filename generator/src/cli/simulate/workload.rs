//! The tensors that a recipe takes at one shape.

use anyhow::{Context, Result, bail};
use catlass_runtime::boost_comm::Call;
use catlass_runtime::{Device, Extent, Order, Step, TensorDesc};

use super::TensorFile;
use crate::check::Input;
use crate::cli::shape::{Shape, check_names, lookup};
use crate::recipe::{AXES, K, M, N, Recipe};

/// For the sizes that neither `--shape` nor an input gives.
const DEFAULT_SHAPE: [usize; 3] = [256, 512, 1024];

pub(crate) struct Operand {
    pub name: &'static str,
    /// A matrix. A vector is one row or one column.
    pub desc: TensorDesc,
}

pub(crate) struct Workload<'a> {
    pub recipe: &'a Recipe,
    /// A, B, and then the epilogue's.
    pub inputs: Vec<Operand>,
    pub output: TensorDesc,
    pub scalars: Vec<(&'static str, f32)>,
}

/// Each input's name, and which of m, n and k its rows and its columns run over.
fn axes(recipe: &Recipe) -> Vec<(&'static str, [Option<usize>; 2])> {
    let of = |input: Input| match input.extent {
        Extent::Matrix => (input.name, [Some(M), Some(N)]),
        Extent::PerRow => (input.name, [Some(M), None]),
        Extent::PerColumn => (input.name, [None, Some(N)]),
    };
    let operands = [("a", [Some(M), Some(K)]), ("b", [Some(K), Some(N)])];
    operands.into_iter().chain(Input::of(recipe, &recipe.epilogue).into_iter().map(of)).collect()
}

pub(crate) fn input_names(recipe: &Recipe) -> Vec<&'static str> {
    axes(recipe).into_iter().map(|(name, _)| name).collect()
}

/// The shape on which `--shape` and the files agree.
pub(crate) fn infer_shape(
    recipe: &Recipe,
    given: Option<Shape>,
    files: &[(String, TensorFile)],
) -> Result<Shape> {
    let given = given.map_or([None; 3], |Shape { m, n, k }| [m, n, k].map(Some));
    let mut known = given.map(|size| Some((size?, "--shape".to_owned())));
    for (name, axes) in axes(recipe) {
        let Some(file) = lookup(files, name) else { continue };
        let (found, axes) = (file.shape(), axes.into_iter().flatten().collect::<Vec<_>>());
        let wanted = axes.iter().map(|&axis| AXES[axis]).collect::<Vec<_>>().join("×");
        let sizes = match (&axes[..], &found[..]) {
            ([_, _], [_, _]) | ([_], [_]) => found.clone(),
            ([N], &[1, size]) | ([M], &[size, 1]) => vec![size],
            _ => bail!("`{name}` must have the shape {wanted}, but {file} is {found:?}"),
        };
        let fits = |axis: usize, size: usize| {
            known[axis].as_ref().is_none_or(|(wanted, _)| *wanted == size)
        };
        let hint = match (&axes[..], &sizes[..]) {
            (&[rows, cols], &[a, b]) if fits(rows, b) && fits(cols, a) => {
                "; add `.T` for its transpose"
            }
            _ => "",
        };
        for (&axis, &size) in axes.iter().zip(&sizes) {
            let (expected, origin) = known[axis].get_or_insert_with(|| (size, format!("`{name}`")));
            if *expected != size {
                let axis = AXES[axis];
                bail!(
                    "`{name}` must have the shape {wanted} with {axis} = {expected}, as in {origin}, but {file} is {found:?}{hint}"
                );
            }
        }
    }
    let [m, n, k] =
        [M, N, K].map(|axis| known[axis].as_ref().map_or(DEFAULT_SHAPE[axis], |(size, _)| *size));
    Ok(Shape { m, n, k })
}

impl<'a> Workload<'a> {
    pub fn new(
        recipe: &'a Recipe,
        shape: Shape,
        pitches: &[(String, usize)],
        given: &[(String, f32)],
    ) -> Result<Self> {
        let Shape { m, n, k } = shape;
        let [a, b, c] = [0, 1, 2].map(|index| (recipe.dtypes[index], recipe.orders[index]));
        let mut tensors = vec![("a", a, [m, k]), ("b", b, [k, n])];
        for Input { name, extent, dtype } in Input::of(recipe, &recipe.epilogue) {
            tensors.push((name, (dtype, Order::RowMajor), extent.dims(m, n)));
        }
        tensors.push(("c", c, [m, n]));
        check_names(
            "--pitch",
            pitches,
            &tensors.iter().map(|(name, ..)| *name).collect::<Vec<_>>(),
        )?;

        let mut inputs = Vec::new();
        for (name, (dtype, order), dims) in tensors {
            let desc = TensorDesc::matrix(dtype, dims, order, lookup(pitches, name).copied());
            inputs.push(Operand { name, desc: desc.with_context(|| format!("--pitch {name}"))? });
        }
        let output = inputs.remove(inputs.len() - 1).desc;

        let mut names: Vec<&str> =
            recipe.epilogue.iter().flat_map(Step::scalars).copied().collect();
        names.sort_unstable();
        names.dedup();
        check_names("--set", given, &names)?;
        let scalars = names
            .into_iter()
            .map(|name| (name, lookup(given, name).copied().unwrap_or(1.0)))
            .collect();
        Ok(Self { recipe, inputs, output, scalars })
    }

    pub fn scalar(&self, name: &str) -> Option<f32> {
        self.scalars.iter().find(|(known, _)| *known == name).map(|&(_, value)| value)
    }

    /// Whether the kernel needs an input's values.
    pub fn reads(&self, input: &str) -> bool {
        input != "c_in" || self.scalar("beta") != Some(0.0)
    }

    /// A call whose tensors are allocated, but not yet written.
    pub fn allocate(&self, npu: &mut Device) -> Result<Call> {
        let mut allocate = |name: &str, desc: &TensorDesc| {
            npu.empty(desc.clone()).with_context(|| format!("cannot allocate `{name}`, {desc}"))
        };
        let mut call = Call::default();
        for (index, Operand { name, desc }) in self.inputs.iter().enumerate() {
            let tensor = allocate(name, desc)?;
            match index {
                0 | 1 => call.inputs.push(tensor),
                _ => call = call.input(name, &tensor),
            }
        }
        call = self.scalars.iter().fold(call, |call, &(name, value)| call.scalar(name, value));
        Ok(call.output(&allocate("c", &self.output)?))
    }
}
