//! The tensors that a recipe takes at one shape.

use std::fmt;

use catlass_base::epilogue::{ROW_SCALES, output_after};
use catlass_runtime::boost_comm::{Call, Options, Request, Setting};
use catlass_runtime::kernel::gemm::{self, attention::BLOCK_TABLE};
use catlass_runtime::{DType, Device, Extent, ImageLayout, Order, Tensor, TensorDesc};

use super::TensorFile;
use super::attention::{self, Sequences};
use super::infer::{self, Shapes};
use crate::check::{Input, ScaleInput, scale_inputs};
use crate::emit::spec;
use crate::recipe::{GROUP_LIST, Op, Recipe};
use crate::tools::ProblemSummary;
use crate::tools::error::{Context, Result, bail, ensure, invalid};
use crate::tools::format::simulated;
use crate::tools::problems::Problem;
use crate::tools::shape::{Details, Form, Sizes, check_names, lookup};

/// The inputs that come from files, by name.
pub(crate) type Files = [(String, TensorFile)];

pub(crate) struct Workload<'a> {
    pub recipe: &'a Recipe,
    /// The problem as the router would see it.
    pub request: Request,
    /// The entries of the group list.
    pub group_list: Vec<i32>,
    pub scalars: Vec<(&'static str, f32)>,
    /// Only attention has them.
    pub sequences: Option<Sequences>,
}

impl<'a> Workload<'a> {
    /// A workload with no input files, and the default scalars.
    pub fn of(recipe: &'a Recipe, Problem { shape, details }: &Problem) -> Result<Self> {
        Self::new(recipe, Some(shape), details, &mut [], &[])
    }

    /// A file of the group list is read here, and the others are only measured.
    pub fn new(
        recipe: &'a Recipe,
        shape: Option<&Sizes>,
        details: &Details,
        files: &mut Files,
        scalars: &[(String, f32)],
    ) -> Result<Self> {
        Form::SHAPE.check("shape", shape)?;
        details.check()?;
        if let Some(attention) = recipe.op.attention() {
            return Self::of_attention(
                recipe,
                Sequences::infer(attention, shape, details, files)?,
                scalars,
            );
        }
        let (inputs, factors) = (Input::of(recipe, &recipe.epilogue), scale_inputs(recipe));
        let names = ["a", "b"]
            .into_iter()
            .chain(factors.iter().map(|input| input.name))
            .chain(inputs.iter().map(|input| input.name));
        let names: Vec<&str> = names.collect();
        check_names(
            "--input",
            files,
            &[&names[..], if recipe.op.groups().is_some() { &[GROUP_LIST] } else { &[] }].concat(),
        )?;
        check_names(
            "--pitch",
            &details.pitches,
            &if recipe.op == Op::Conv2d { Vec::new() } else { [&names[..], &["c"]].concat() },
        )?;
        check_names("--set", scalars, recipe.scalars())?;

        let describe = |name: &str, dtype, order, shape: &[usize]| match (recipe.op, shape) {
            (Op::Conv2d, &[n, c, h, w]) => {
                Ok(TensorDesc::image(dtype, [n, c, h, w], ImageLayout::of(order)))
            }
            (Op::Conv2d, _) | (_, [] | [_]) => Ok(TensorDesc::new(dtype, shape)),
            _ => TensorDesc::matrix(dtype, shape, order, lookup(&details.pitches, name).copied())
                .with_context(|| format!("--pitch {name}")),
        };
        let Shapes { a, b, groups } = infer::shapes(recipe, shape, details, files)?;
        let [dtypes @ .., c_dtype] = recipe.dtypes;
        let mut operands = vec![
            describe("a", dtypes[0], recipe.orders[0], &a)?,
            describe("b", dtypes[1], recipe.orders[1], &b)?,
        ];
        operands.extend(
            recipe.op.groups().map(|_| TensorDesc::new(recipe.list_type(), [groups.len()])),
        );
        let mut request = Request::new(
            &gemm::signature(recipe.op.operator()),
            &recipe.soc,
            operands,
            options(recipe, details)?,
        )?;
        request.epilogue = recipe.steps().cloned().collect();
        let product = request.output.shape().to_vec();
        let c = output_after(&request.epilogue, request.output).map_err(|why| invalid!("{why}"))?;
        let c = c.shape().to_vec();
        request.output = describe("c", c_dtype, recipe.orders[2], &c)?;
        if let Some(Sizes(shape)) =
            shape.filter(|shape| recipe.op == Op::Gemm && shape.0.len() == 4)
        {
            ensure!(
                c[..c.len() - 2] == shape[..1],
                "--shape has a batch of {}, but the inputs give C the shape {c:?}",
                shape[0]
            );
        }

        // A random vector of columns belongs to B, and one of rows to A.
        let (lead_a, lead_b) =
            (&a[..a.len() - 2], if recipe.op.groups().is_some() { &b[..b.len() - 2] } else { &[] });
        let file_or =
            |name, shape: Vec<usize>| lookup(files, name).map_or(shape, |file| file.shape());
        for input @ ScaleInput { name, dtype, order, side, block } in factors {
            if input.is_optional()
                && lookup(files, name).is_none()
                && !recipe.input_dtypes.contains_key(name)
            {
                continue;
            }
            let (stack, sides) = [&a, &b][side].split_at([&a, &b][side].len() - 2);
            let sides = [0, 1].map(|axis| sides[axis].div_ceil(block[axis]));
            let mut shape = file_or(name, [stack, &sides].concat());
            // The cube takes whole pairs, and a file may lack the last scale, which only meets zeros.
            let along_k = shape.len().checked_sub(1 + side).filter(|_| dtype == DType::E8m0);
            if let Some(axis) = along_k.filter(|&axis| shape[axis] == sides[1 - side]) {
                shape[axis] = shape[axis].next_multiple_of(2);
            }
            request.named_inputs.push((name.to_owned(), describe(name, dtype, order, &shape)?));
        }
        for Input { name, extent, dtype } in inputs {
            let c = if recipe.is_halved(name) { &c } else { &product };
            let (shape, order) = match (extent, recipe.op) {
                (Extent::Matrix, _) => (c.clone(), recipe.orders[2]),
                (Extent::PerRow, Op::Conv2d) => (vec![c[2].saturating_mul(c[3])], Order::RowMajor),
                (Extent::PerColumn, Op::Conv2d) => (vec![c[1]], Order::RowMajor),
                (Extent::PerRow, _) => ([lead_a, &[c[c.len() - 2], 1]].concat(), Order::RowMajor),
                (Extent::PerColumn, _) => {
                    ([lead_b, &[1, c[c.len() - 1]]].concat(), Order::RowMajor)
                }
            };
            request
                .named_inputs
                .push((name.to_owned(), describe(name, dtype, order, &file_or(name, shape))?));
        }
        if recipe.quantises_rows() {
            let scales = TensorDesc::new(DType::F32, &c[..c.len() - 1]);
            request.named_inputs.push((ROW_SCALES.to_owned(), scales));
        }

        let scalars = recipe
            .scalars()
            .iter()
            .map(|&name| (name, lookup(scalars, name).copied().unwrap_or(1.0)))
            .collect();
        Ok(Self {
            recipe,
            request,
            group_list: group_list(recipe, &groups, files)?,
            scalars,
            sequences: None,
        })
    }

    fn of_attention(
        recipe: &'a Recipe,
        sequences: Sequences,
        given: &[(String, f32)],
    ) -> Result<Self> {
        check_names("--set", given, &attention::NUMBERS)?;
        let scalars =
            attention::NUMBERS.into_iter().filter_map(|name| Some((name, *lookup(given, name)?)));
        let options =
            scalars.clone().fold(options(recipe, &Details::default())?, |all, (name, value)| {
                all.with(name, value)
            });
        let request = sequences.request(recipe, options)?;
        Ok(Self {
            recipe,
            request,
            group_list: Vec::new(),
            scalars: scalars.collect(),
            sequences: Some(sequences),
        })
    }

    /// The names of the first inputs, which have values and are no lists.
    pub fn operands(&self) -> &'static [&'static str] {
        if self.sequences.is_some() { &attention::INPUTS } else { &["a", "b"] }
    }

    /// Every input but the lists.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, &TensorDesc)> {
        self.tensors().filter(|(name, _)| !(self.recipe.quantises_rows() && *name == ROW_SCALES))
    }

    /// The operands and the named tensors, of which the last may be an output.
    pub fn tensors(&self) -> impl Iterator<Item = (&str, &TensorDesc)> {
        let named = self.request.named_inputs.iter().map(|(name, desc)| (name.as_str(), desc));
        let named = named.filter(|_| self.sequences.is_none());
        self.operands().iter().copied().zip(&self.request.inputs).chain(named)
    }

    pub fn scalar(&self, name: &str) -> Option<f32> {
        self.scalars.iter().find(|(known, _)| *known == name).map(|&(_, value)| value)
    }

    /// The rows, or the part of k, that each group has. It is only right once a launch has taken the list.
    pub fn groups(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let has_counts = self.recipe.op.groups().is_some_and(|groups| groups.has_counts);
        self.group_list.iter().scan(0, move |end, &entry| {
            let start =
                std::mem::replace(end, entry.max(0) as usize + if has_counts { *end } else { 0 });
            Some(start..*end)
        })
    }

    /// Whether the kernel looks at an input at all. With a zero `beta`, it leaves `c_in` alone.
    pub fn reads(&self, name: &str) -> bool {
        name != "c_in" || self.scalar("beta") != Some(0.0)
    }

    /// The share of an input, or of `c`, that the kernel has to touch.
    pub fn share_touched(&self, name: &str) -> f64 {
        let Some(groups) = self.recipe.op.groups() else {
            return f64::from(self.reads(name));
        };
        let covered = self.groups().last().map_or(0, |last| last.end) as f64;
        let covered =
            covered / self.request.inputs[0].shape()[usize::from(groups.along_k)].max(1) as f64;
        let used = self.groups().filter(|group| !group.is_empty()).count() as f64
            / self.group_list.len() as f64;
        match (groups.along_k, name) {
            (false, "b") => used,
            (false, "a" | "c") | (true, "a" | "b") => covered,
            (true, "c") => 1.0,
            _ => covered.min(used),
        }
    }

    /// Two for each product that the result needs.
    pub fn flops(&self) -> f64 {
        let (a, b) = (self.request.inputs[0].shape(), self.request.inputs[1].shape());
        let size = |shape: &[usize]| shape.iter().map(|&extent| extent as f64).product::<f64>();
        2.0 * match self.recipe.op {
            Op::Attention(_) => return self.sequences.map_or(0.0, Sequences::flops),
            Op::Gemm => size(&self.shape().0),
            Op::Grouped(_) => size(a) * self.share_touched("a") * b[b.len() - 1] as f64,
            Op::Conv2d => size(self.request.output.shape()) * size(&b[1..]),
        }
    }

    /// m, n and k of one product, as `prefer` ranges see them. `factor` is the type that the cube multiplies.
    pub fn product_sizes(&self, factor: DType) -> [usize; 3] {
        let (b, c) = (self.request.inputs[1].shape(), self.request.output.shape());
        match (self.recipe.op, &self.shape().0[..]) {
            (Op::Conv2d, _) => {
                [c[2] * c[3], c[1], b[1].next_multiple_of(factor.per_block()) * b[2] * b[3]]
            }
            (Op::Attention(it), sizes) => [
                sizes[2],
                self.request
                    .named_input(BLOCK_TABLE)
                    .map_or(sizes[3], |table| table.shape()[1] * b[2]),
                it.head,
            ],
            (_, sizes) => std::array::from_fn(|axis| sizes[sizes.len() - 3 + axis]),
        }
    }

    /// The number of products in a batch, or of images.
    pub fn matrices(&self) -> usize {
        let c = self.request.output.shape();
        c[..if self.recipe.op == Op::Conv2d { 1 } else { c.len() - 2 }].iter().product()
    }

    /// What `--shape` would be.
    pub fn shape(&self) -> Sizes {
        let [a, b] = [0, 1].map(|side| self.request.inputs[side].shape());
        // `swiglu` leaves C fewer columns than B has.
        let c = self.request.output.shape();
        let c = [&c[..c.len() - 1], &b[b.len() - 1..]].concat();
        Sizes(match self.recipe.op {
            Op::Gemm => [&c, &a[a.len() - 1..]].concat(),
            Op::Grouped(_) => [&c[c.len() - 2..], &a[1..]].concat(),
            Op::Conv2d => a.to_vec(),
            Op::Attention(_) => [&a[..3], &[self.sequences.map_or(0, |it| it.keys)]].concat(),
        })
    }

    /// The problem, as the keys that `run` and `profile` both print.
    pub fn summary(&self) -> ProblemSummary {
        let sizes = || self.groups().map(|group| group.len()).collect();
        ProblemSummary {
            name: self.recipe.name.clone(),
            soc: self.recipe.soc.name().to_owned(),
            calibrated: self.recipe.soc.calibration().is_some(),
            shape: self.shape().0,
            output_shape: self.request.output.shape().to_vec(),
            groups: self.recipe.op.groups().map(|_| sizes()),
            description: self.to_string(),
            time_label: simulated(&self.recipe.soc),
        }
    }

    /// A call whose tensors are allocated. Only the lists are written.
    pub fn allocate(&self, npu: &mut Device) -> Result<Call> {
        let mut allocate = |name: &str, desc: &TensorDesc| -> Result<Tensor> {
            npu.empty(desc.clone()).with_context(|| format!("cannot allocate `{name}`, {desc}"))
        };
        let mut call = Call::default();
        call.options = self.request.options.clone();
        for (index, (name, desc)) in self.tensors().enumerate() {
            let tensor = allocate(name, desc)?;
            if index < self.operands().len() {
                call.inputs.push(tensor);
            } else {
                call = call.input(name, &tensor);
            }
        }
        call = call.output(&allocate("c", &self.request.output)?);
        if let Some(sequences) = self.sequences {
            return sequences.add_lists(npu, &self.request, call);
        } else if self.recipe.op.groups().is_some() {
            call.inputs.push(self.upload_groups(npu)?);
        }
        Ok(self.scalars.iter().fold(call, |call, &(name, value)| call.scalar(name, value)))
    }

    /// The group list on a device, in the recipe's type for it.
    pub fn upload_groups(&self, npu: &mut Device) -> Result<Tensor> {
        let (list, shape) = (&self.group_list, [self.group_list.len()]);
        Ok(match self.recipe.list_type() {
            DType::I64 => {
                npu.upload(&Vec::from_iter(list.iter().copied().map(i64::from)), shape)?
            }
            _ => npu.upload(list, shape)?,
        })
    }
}

impl fmt::Display for Workload<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.shape())?;
        match (self.recipe.op, self.request.inputs[1].shape()) {
            (Op::Grouped(_), _) => write!(f, " in {} groups", self.group_list.len()),
            (Op::Attention(_), &[_, kv_heads, ..]) => {
                write!(f, " with {} of k and v", catlass_runtime::text::count(kv_heads, "head"))
            }
            (Op::Conv2d, &[filters, _, rows, cols]) => {
                write!(f, " with {filters}x{rows}x{cols} filters")?;
                if let Some(groups @ 2..) = self.request.options.size("group") {
                    write!(f, " in {groups} groups")?;
                }
                let sliding = self
                    .request
                    .options
                    .iter()
                    .filter(|(_, value)| matches!(value, Setting::Integers(_)));
                sliding.into_iter().try_for_each(|(name, value)| write!(f, ", {name} {value}"))
            }
            _ => Ok(()),
        }
    }
}

fn options(recipe: &Recipe, details: &Details) -> Result<Options> {
    let mut options = spec::options(recipe)
        .into_iter()
        .fold(Options::default(), |options, (name, value)| options.with(name, value));
    if recipe.op == Op::Conv2d && details.groups.is_some() {
        options = options.with("group", infer::channel_groups(details)?);
    }
    for (flag, name, Sizes(sizes)) in details.sliding() {
        let sizes = match (name, &sizes[..]) {
            ("pads", [_, _]) => sizes.repeat(2),
            ("pads", [_, _, _]) => bail!("{flag} takes one, two or four numbers"),
            _ => sizes.clone(),
        };
        options = options.with(name, &sizes[..]);
    }
    Ok(options)
}

fn group_list(recipe: &Recipe, sizes: &[usize], files: &mut Files) -> Result<Vec<i32>> {
    if let Some((_, file)) = files.iter_mut().find(|(name, _)| name == GROUP_LIST) {
        ensure!(
            file.shape().len() == 1,
            "`group_list` must be a vector, but {file} is {:?}",
            file.shape()
        );
        let mut entries = vec![0.0; sizes.len()];
        file.read(&mut entries, DType::I32)?;
        return Ok(entries.into_iter().map(|entry| entry as i32).collect());
    }
    let has_counts = recipe.op.groups().is_some_and(|groups| groups.has_counts);
    let entries = sizes.iter().scan(0, |end: &mut usize, &size| {
        *end = end.saturating_add(size);
        Some(if has_counts { size } else { *end })
    });
    entries
        .map(|entry| {
            i32::try_from(entry).ok().with_context(|| {
                format!("an entry of a group list is less than 2^31, and not {entry}")
            })
        })
        .collect()
}
