//! The constants of a kernel that its hazards can be reported by: slots, rings and cross-core counters.

use syn::{Item, Type};

/// What a constant is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Slots,
    Ring,
    Signal,
}

/// Finds them in a kernel's items. A counter is a number that some line of its text signals or awaits.
pub(crate) fn of(kernel: &syn::File, text: &str) -> Vec<(Kind, String)> {
    let signals = text.lines().filter(|line| line.contains("signal("));
    let words: Vec<&str> = signals.flat_map(|line| line.split([' ', ',', ')'])).collect();
    let named = |item: &Item| {
        let Item::Const(constant) = item else { return None };
        let (Type::Path(path), name) = (&*constant.ty, constant.ident.to_string()) else {
            return None;
        };
        let kind = match &*path.path.get_ident()?.to_string() {
            "Slots" => Kind::Slots,
            "Ring" => Kind::Ring,
            "usize" if words.contains(&name.as_str()) => Kind::Signal,
            _ => return None,
        };
        (name != "_").then_some((kind, name))
    };
    kernel.items.iter().filter_map(named).collect()
}

/// The host function, after a kernel's own items, that gives the names to its launch.
pub(super) fn function(names: &[(Kind, String)]) -> String {
    let call = |(kind, name): &(Kind, String)| {
        let method = match kind {
            Kind::Slots => "name_slots",
            Kind::Ring => "name_ring",
            Kind::Signal => "name_signal",
        };
        format!("    launch.{method}({name:?}, {name});\n")
    };
    format!(
        "\n/// Lets hazards name this kernel's buffers and counters. Runs on the host.\n\
         pub fn give_names(launch: &mut catlass_runtime::kernel::Launch) {{\n{}}}\n",
        names.iter().map(call).collect::<String>()
    )
}
