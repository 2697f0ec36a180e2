//! A kernel's buffers: as the map at the top of its file, and as its constants.

use std::fmt::Debug;

use catlass_base::{Space, text};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::literal::integer;
use crate::check::{Buffer, Plan, RESERVE};

/// A variant of one of the runtime's enums, whose `Debug` is its name.
pub(super) fn variant(owner: &str, value: impl Debug) -> TokenStream {
    let (owner, name) = (format_ident!("{owner}"), format_ident!("{}", format!("{value:?}")));
    quote!(#owner::#name)
}

fn used_spaces(plan: &Plan) -> impl Iterator<Item = Space> {
    Space::ALL.iter().copied().filter(|&space| plan.buffers.within(space).next().is_some())
}

/// The buffer map, as lines of the kernel module's documentation.
pub(super) fn map(plan: &Plan) -> String {
    let mut lines = Vec::from(
        [
            "Each buffer's name, bytes and slots, and for a ring its producer, consumer and event ids:",
            "```text",
        ]
        .map(str::to_owned),
    );
    for space in used_spaces(plan) {
        let [used, capacity] = [plan.buffers.used(space), plan.config.recipe.soc.capacity(space)];
        lines.push(format!(
            "{space}: {} of {}",
            text::size(used as u64),
            text::size(capacity as u64)
        ));
        for buffer in plan.buffers.within(space) {
            let Buffer { name, stages, dtype, layout, address, shape, .. } = buffer;
            let [rows, cols] = buffer.room_for(shape.map(|(size, _)| size));
            let bytes = format!("{address}..{}", address + buffer.bytes());
            let slots = format!("{stages} × {rows}×{cols} {dtype} {layout}");
            let flags = buffer.ring.map_or_else(String::new, |(from, to, first)| match stages {
                1 => format!("{from} → {to}, event {first}"),
                _ => format!("{from} → {to}, events {first}–{}", first + stages - 1),
            });
            lines.push(
                format!("  {name:<16} {bytes:>14}  {slots:<21} {flags}").trim_end().to_owned(),
            );
        }
    }
    lines.push("```".to_owned());
    lines.iter().map(|line| format!("//! {line}\n")).collect()
}

/// The constants that place slots in each on-chip buffer, and an assertion that they fit it.
pub(super) fn constants(plan: &Plan) -> String {
    let mut source = String::new();
    for space in used_spaces(plan) {
        let (reserve, own): (Vec<&Buffer>, Vec<_>) =
            plan.buffers.within(space).partition(|it| it.name == RESERVE);
        let mut last = None;
        for buffer in own {
            source += &constant(buffer, last.map(|name| format!("{name}.end()")));
            last = Some(&buffer.name);
        }
        let last = last.map_or("", String::as_str);
        let limit = reserve.first().map_or(plan.config.recipe.soc.capacity(space), |it| it.address);
        source += &format!(
            "const _: () = assert!({last}.end() <= {}, \"{space} overflows\");\n",
            bytes(limit)
        );
        for reserve in reserve {
            source += &constant(reserve, Some(bytes(limit)));
            let capacity = bytes(plan.config.recipe.soc.capacity(space));
            source += &format!(
                "const _: () = assert!({RESERVE}.end() <= {capacity}, \"{space} overflows\");\n"
            );
        }
        source += "\n";
    }
    source
}

/// As in `184 * 1024`.
fn bytes(count: usize) -> String {
    if count.is_multiple_of(1024) && count > 1024 {
        format!("{} * 1024", count / 1024)
    } else {
        count.to_string()
    }
}

fn constant(buffer: &Buffer, address: Option<String>) -> String {
    let name = format_ident!("{}", buffer.name);
    let space = variant("Space", buffer.space);
    let (layout, dtype) = (variant("Layout", buffer.layout), variant("DType", buffer.dtype));
    let tokens = |code: &str| code.parse::<TokenStream>().unwrap_or_default();
    let [rows, cols] = [0, 1].map(|axis| match (buffer.shape[axis], buffer.unit[axis]) {
        ((size, name), unit) if size.is_multiple_of(unit) => tokens(name),
        ((_, name), unit) => tokens(&format!("{name}.next_multiple_of({unit})")),
    });

    let mut slots = quote!(Slots::new(#space, #layout, #dtype, #rows, #cols));
    if buffer.stages > 1 {
        let stages = integer(buffer.stages);
        slots.extend(quote!(.times(#stages)));
    }
    if let Some(address) = address.as_deref().map(tokens) {
        slots.extend(quote!(.at(#address)));
    }
    let item = match buffer.ring {
        None => quote!(const #name: Slots = #slots;),
        Some((from, to, first)) => {
            let (from, to, first) = (variant("Pipe", from), variant("Pipe", to), integer(first));
            quote!(const #name: Ring = Ring::new(#slots, #from, #to, #first);)
        }
    };
    format!("/// In {}: {}.\n{item}\n", buffer.space, buffer.holds)
}
