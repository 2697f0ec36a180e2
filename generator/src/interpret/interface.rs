//! What the host needs of a kernel's source. A user's template could define it otherwise.

use catlass_language::Type;
use catlass_language::tree::{Function, Item, Program};
use catlass_runtime::kernel::isa::Purpose;
use catlass_runtime::text;

use super::places::Places;
use super::{KERNEL, TILING};
use crate::emit::arguments::{Argument, Binding};
use crate::{Error, Result};

fn missing<T>(program: &Program, module: usize, what: &str) -> Result<T> {
    let place = program.modules[module].name.clone();
    Err(Error::Template { place, problem: format!("a kernel needs {what}") })
}

pub(super) fn public_struct(program: &Program, module: usize, name: &str) -> Result<Type> {
    for item in &program.modules[module].items {
        if let Item::Struct(definition) = item
            && definition.name == name
            && definition.is_public
        {
            return Ok(Type::Struct(definition.clone()));
        }
    }
    missing(program, module, &format!("`pub struct {name}`"))
}

pub(super) fn public_function<'p>(
    program: &'p Program,
    places: &Places,
    module: usize,
    name: &str,
    parameters: &[&Type],
    result: &Type,
) -> Result<&'p Function> {
    let wanted = || format!("`{name}` to be `pub fn({}) -> {result}`", text::list(parameters));
    let Some(function) = program.function(module, name) else {
        return missing(program, module, &wanted());
    };
    let types = function.parameters().iter().map(|parameter| &parameter.ty);
    if function.is_public && types.eq(parameters.iter().copied()) && function.result == *result {
        return Ok(function);
    }
    let problem = format!("a kernel needs {}", wanted());
    Err(Error::Template { place: places.of(function.site, Purpose::Label), problem })
}

/// Checks the fields that the host fills in and reads. Returns the offset of `blocks` in a `Tiling`.
pub(super) fn check_fields(
    program: &Program,
    arguments: &[Argument],
    tiling: &Type,
    args: &Type,
) -> Result<usize> {
    let wanted = arguments.iter().map(|Argument { name, binding, .. }| {
        let is_scalar = matches!(binding, Binding::Scalar(_));
        (name.as_str(), if is_scalar { Type::F32 } else { Type::Scalar("Global") }, true)
    });
    let found = args.fields().iter().map(|it| (it.name.as_str(), it.ty.clone(), it.is_public));
    if !found.eq(wanted.chain([("tiling", tiling.clone(), true)])) {
        return missing(program, KERNEL, "`Args` as the generator defines it");
    }
    match tiling.fields().iter().find(|field| field.name == "blocks") {
        Some(blocks) if blocks.is_public && blocks.ty == Type::USIZE => Ok(blocks.offset as usize),
        Some(_) | None => missing(program, TILING, "`pub blocks: usize` in `Tiling`"),
    }
}
