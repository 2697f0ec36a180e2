//! Whether a GEMM kernel can serve a request. After this, tiling cannot fail.

use catlass_base::{DType, Extent, Operator, Order, Soc, text};

use super::matrices::AsProduct;
use super::operator::Groups;
use super::{Problem, Spec, attention, estimate, scales};
use crate::boost_comm::{Options, Request};
use crate::sim::isa::MAX_INSTRUCTIONS;

/// The largest m, n, k or pitch. It keeps every gap between rows inside the copies' 32-bit fields.
pub(super) const MAX_EXTENT: usize = 1 << 30;

/// Each core reads the whole group list, to count the tiles.
const MAX_GROUPS: usize = 4096;

pub(super) fn check_chip(spec: &Spec, soc: &Soc) -> Result<(), String> {
    if soc.architecture() != spec.architecture {
        let (name, found) = (soc.name(), soc.architecture());
        return Err(format!("it is built for {}, and {name} is {found}", spec.architecture));
    }
    if let Some(&(space, bytes)) =
        spec.buffers.iter().find(|&&(space, bytes)| bytes > soc.capacity(space))
    {
        let [needed, held] = [bytes, soc.capacity(space)].map(|bytes| text::size(bytes as u64));
        return Err(format!("it needs {needed} of {space}, and {} has {held}", soc.name()));
    }
    Ok(())
}

pub(super) fn check(spec: &Spec, request: &Request) -> Result<(), String> {
    check_chip(spec, &request.soc)?;
    if spec.operator == Operator::Attention {
        return attention::support::check(spec, request);
    }
    let operands = [
        ("a", spec.a.dtype, request.inputs[0].dtype()),
        ("b", spec.b.dtype, request.inputs[1].dtype()),
        ("c", spec.c.dtype, request.output.dtype()),
    ];
    operands.iter().try_for_each(|&(name, wanted, given)| check_dtype(name, wanted, given))?;
    operands.iter().try_for_each(|(name, ..)| check_strides(spec, request, name))?;
    check_options(&spec.options, &request.options)?;
    check_channel_groups(spec, request, spec.operator.window(request)?.groups())?;

    if request.epilogue != spec.epilogue {
        let [ours, theirs] = [&spec.epilogue, &request.epilogue].map(text::list);
        return Err(format!("its epilogue is [{ours}], not [{theirs}]"));
    }
    let reads_beside_output = spec.inputs.iter().any(|(.., extent)| extent.is_some());
    if reads_beside_output && spec.operator.vectors(request).contains(&true) {
        return Err("its epilogue reads tensors, so it takes A and B as matrices".into());
    }
    for (name, dtype, _) in &spec.inputs {
        match request.named_input(name) {
            Some(given) => check_dtype(name, *dtype, given.dtype())?,
            None if name == "b_zero" => continue,
            None => return Err(format!("it needs `{name}`")),
        }
        check_strides(spec, request, name)?;
    }
    let is_read = |name: &String| spec.inputs.iter().any(|(known, ..)| known == name);
    if let Some((name, _)) = request.named_inputs.iter().find(|(name, _)| !is_read(name)) {
        return Err(format!("it does not read `{name}`"));
    }
    check_sizes(spec, Problem::of(spec, request))
}

/// A tensor's name in a message.
fn title(name: &str) -> &str {
    match name {
        "a" => "A",
        "b" => "B",
        "c" => "C",
        _ => name,
    }
}

pub(super) fn check_dtype(name: &str, wanted: DType, given: DType) -> Result<(), String> {
    if given == wanted {
        Ok(())
    } else {
        Err(format!("it takes {} as {wanted}, not {given}", title(name)))
    }
}

fn check_strides(spec: &Spec, request: &Request, name: &str) -> Result<(), String> {
    let (given, order) = spec.view(request, name)?;
    let (title, describe) = (title(name), |order| spec.operator.order_name(order));
    let Some(pitch) = given.pitch(order) else {
        let found =
            given.order().map_or_else(|| format!("with strides {:?}", given.strides()), describe);
        return Err(format!("it takes {title} {}, not {found}", describe(order)));
    };
    let (stack, sides) = given.shape().split_at(given.shape().len() - 2);
    if given.shape().iter().chain([&pitch]).any(|&extent| extent > MAX_EXTENT) {
        return Err(format!("{title} has an extent or a pitch above {MAX_EXTENT}"));
    }
    let is_per_row = spec
        .inputs
        .iter()
        .any(|(known, _, extent)| known == name && *extent == Some(Extent::PerRow));
    let is_filter = (spec.operator, name, order) == (Operator::Conv2d, "b", Order::Zn);
    if (is_per_row && pitch > 1) || (is_filter && pitch != sides[0]) {
        return Err(format!("it takes {title} with no gaps"));
    }
    let steps = stack
        .iter()
        .zip(given.strides())
        .filter(|(extent, _)| **extent > 1)
        .map(|(_, stride)| stride);
    if steps.clone().any(|stride| !stride.is_multiple_of(given.dtype().per_byte())) {
        return Err(format!("a matrix of {title} starts inside a byte"));
    }
    let pitch = (sides[usize::from(order.runs_down())] > 1).then_some(&pitch);
    if given.dtype() == DType::E8m0 && steps.chain(pitch).any(|step| !step.is_multiple_of(2)) {
        return Err(format!(
            "it takes {title} in pairs, so its pitch and its strides must be even"
        ));
    }
    Ok(())
}

/// These change what is computed, so they are never swapped for speed.
fn check_options(ours: &Options, theirs: &Options) -> Result<(), String> {
    if ours == theirs {
        return Ok(());
    }
    let meanings = |options: &Options| {
        let Groups { along_k, has_counts } = Groups::of(options);
        let [of_a, of_b] = scales::describe(options);
        [
            format!("cuts groups along {}", if along_k { "k" } else { "m" }),
            format!("reads a list of {}", if has_counts { "counts" } else { "ends" }),
            of_a,
            of_b,
            match options.flag("saturate") {
                Some(true) => "saturates".into(),
                _ => "overflows by IEEE 754".into(),
            },
        ]
    };
    match meanings(ours).into_iter().zip(meanings(theirs)).find(|(ours, theirs)| ours != theirs) {
        Some((ours, theirs)) => Err(format!("it {ours}, and the request {theirs}")),
        None => Ok(()),
    }
}

fn check_channel_groups(spec: &Spec, request: &Request, groups: usize) -> Result<(), String> {
    if groups == 1 {
        return Ok(());
    }
    let units = spec.group_units.ok_or_else(|| {
        format!("it takes all channels together, and the request has {groups} groups; `groups: channels` in a recipe allows them")
    })?;
    let filters = request.inputs[1].shape();
    let sizes = [("channels", filters[1]), ("filters", filters[0] / groups)];
    match sizes.into_iter().zip(units).find(|((_, size), unit)| !size.is_multiple_of(*unit)) {
        Some(((what, size), unit)) => Err(format!(
            "in its layouts, a group has a multiple of {unit} {what}, not {size}, so that it starts on a block or a byte"
        )),
        None => Ok(()),
    }
}

fn check_sizes(spec: &Spec, problem: Problem) -> Result<(), String> {
    let Problem { n, k, matrices, .. } = problem;
    let pairing = spec.epilogue.iter().find(|step| step.pairs_columns());
    let unit = catlass_base::epilogue::n_unit(pairing, spec.b.dtype, spec.b.order);
    if !n.is_multiple_of(unit) {
        return Err(format!(
            "it takes n as a multiple of {unit}, not {n}, so that B's second half starts on a byte or a strip"
        ));
    }
    if spec.factor() == DType::F4e2m1 && !k.is_multiple_of(2) {
        return Err(format!(
            "it takes an even k, not {k}, as the cube multiplies both fp4 of a byte"
        ));
    }
    if k > MAX_EXTENT {
        return Err(format!("it takes k up to {MAX_EXTENT}, not {k}"));
    }
    if k > spec.most_k {
        let most = spec.most_k;
        return Err(format!("it takes k up to {most}, not {k}, as it keeps A's whole strip in L1"));
    }
    if spec.factor().is_integer() {
        let safe = i32::MAX as usize >> (spec.a.dtype.bits() + spec.b.dtype.bits() - 2);
        if k > safe {
            return Err(format!(
                "its i32 accumulators are only safe from overflow up to k = {safe}, not {k}"
            ));
        }
    }
    if spec.operator == Operator::Grouped && matrices > MAX_GROUPS {
        return Err(format!("it takes up to {MAX_GROUPS} groups, not {matrices}"));
    }
    check_instructions(estimate::instructions(spec, problem))
}

pub(super) fn check_instructions(instructions: f64) -> Result<(), String> {
    if instructions > MAX_INSTRUCTIONS as f64 {
        return Err(format!(
            "it would issue about {instructions:.1e} instructions, and a launch may have {:.0e}",
            MAX_INSTRUCTIONS as f64
        ));
    }
    Ok(())
}
