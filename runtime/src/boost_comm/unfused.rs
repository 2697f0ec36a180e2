//! An epilogue that no kernel fuses becomes an operator of its own.

use catlass_base::{DType, Error, Extent, Result, Step, TensorDesc};

use super::{Descriptor, OpType, Operands, OptionType, Options, Request, Signature, Tiling};

const SATURATE: &str = "saturate";

/// `Epilogue(x)`: applies the request's epilogue to `x`, whose last two axes are its rows and columns.
///
/// The router asks for it where no kernel fuses an epilogue. The operator then hands its result on in
/// 32 bits, so that there is one rounding, as in a fused kernel. Only if no kernel that may run it gives
/// 32 bits is its result first rounded to its own type.
pub const EPILOGUE: Signature =
    Signature::new("Epilogue", OpType::Elementwise, &["x"], |x, _| Ok(x[0].dense_as(x[0].dtype())))
        .with_options(&[(SATURATE, OptionType::Flag)])
        .with_named_inputs(&[], validate)
        .in_place();

fn validate(request: &Request) -> Result<(), String> {
    request.epilogue.iter().filter_map(Step::input).try_for_each(|(name, extent)| {
        let given = request.named_input(name).ok_or_else(|| format!("`{name}` is needed"))?;
        let x = if request.follows_pairing(name) { &request.output } else { &request.inputs[0] };
        let fits = extent.beside(given, x.shape()).is_some();
        fits.then_some(()).ok_or_else(|| format!("`{name}` is {given}, which does not fit {x}"))
    })
}

/// The request without its epilogue, and the request for that. `is_served` says whether a kernel takes
/// the first.
pub(super) fn requests(
    signature: &Signature,
    request: &Request,
    is_served: impl Fn(&Request) -> bool,
) -> Option<[Request; 2]> {
    let inferred = signature.infer(&request.inputs, &request.options).ok()?;
    let dtype = if inferred.dtype().is_integer() { inferred.dtype() } else { DType::F32 };
    let [mut bare, epilogue] = split(signature, request, inferred.dense_as(dtype))?;
    // Only the last rounding saturates.
    bare.options = options(request, |name| name != SATURATE);
    if is_served(&bare) {
        return Some([bare, epilogue]);
    }
    let narrow = split(signature, request, inferred).filter(|[bare, _]| is_served(bare));
    narrow.or(Some([bare, epilogue]))
}

/// Splits a request as [`requests`] does, for the kernel that the router has chosen.
pub(super) fn requests_for(operator: &Descriptor, request: &Request) -> Option<[Request; 2]> {
    requests(&operator.signature, request, |bare| operator.kernel.supports(bare).is_ok())
}

fn options(request: &Request, keeps: impl Fn(&str) -> bool) -> Options {
    let kept = request.options.iter().filter(|(name, _)| keeps(name));
    kept.fold(Options::new(), |all, (name, value)| all.with(name, value.clone()))
}

fn split(signature: &Signature, request: &Request, between: TensorDesc) -> Option<[Request; 2]> {
    let (own, read): (Vec<_>, Vec<_>) = (request.named_inputs.iter().cloned())
        .partition(|(name, _)| signature.named_inputs.contains(&name.as_str()));
    let view = |(name, desc): (String, TensorDesc)| {
        let is_matrix = |step: &Step| step.input() == Some((&name, Extent::Matrix));
        let is_matrix = request.epilogue.iter().any(is_matrix);
        Some((name, if is_matrix { (signature.as_matrices)(&desc)? } else { desc }))
    };
    let epilogue = Request {
        inputs: vec![(signature.as_matrices)(&between)?],
        options: options(request, |name| name == SATURATE),
        named_inputs: read.into_iter().map(view).collect::<Option<_>>()?,
        output: (signature.as_matrices)(&request.output)?,
        ..request.clone()
    };
    let bare =
        Request { epilogue: Vec::new(), named_inputs: own, output: between, ..request.clone() };
    (!signature.updates_first_input).then_some([bare, epilogue])
}

/// Tiles the two parts, with a scratch tensor between them.
pub(super) fn tile(
    [operator, finisher]: [&Descriptor; 2],
    request: &Request,
    operands: &Operands,
    tiling: &mut Tiling,
) -> Result<()> {
    let [bare, epilogue] = requests_for(operator, request)
        .ok_or_else(|| Error::Invalid("the epilogue cannot run on its own".into()))?;
    let between = tiling.scratch(bare.output.clone());
    let part = |request: &Request, inputs, output| {
        let named = request.named_inputs.iter().filter_map(|(name, desc)| {
            Some((name.clone(), operands.named_input(name)?.view(desc.clone())))
        });
        Operands { inputs, named_inputs: named.collect(), output }
    };
    let x = vec![between.view(epilogue.inputs[0].clone())];
    let second = part(&epilogue, x, operands.output.view(epilogue.output.clone()));
    operator.kernel.tile(&bare, &part(&bare, operands.inputs.clone(), between), tiling)?;
    finisher.kernel.tile(&epilogue, &second, tiling)
}
