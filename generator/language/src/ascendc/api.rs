//! Calls of the kernel API, and the forms that they give.

use catlass_runtime::kernel::binding::{Borrow, Function};

use super::Form;
use super::body::{Flow, Printer};
use super::code::{Code, Effect};
use super::form::{EITHER, TAG, Variant};
use crate::refuse;
use crate::tree::Expr;

/// The most combinations of forms that one call may branch between.
const MOST_BRANCHES: usize = 256;

impl<'p> Printer<'_, 'p> {
    pub fn api_call(
        &mut self,
        function: &Function,
        arguments: &'p [Expr],
        call: &Expr,
    ) -> Flow<Code> {
        let mut arguments = self.operands(arguments)?;
        let choices = arguments.iter().map(|it| it.form.variants().len().max(1));
        let branches = choices.fold(1, usize::saturating_mul);
        if branches > MOST_BRANCHES {
            let problem = format!(
                "this call's types, buffers and pipes are only known as it runs, and in C++ it may have \
                 {MOST_BRANCHES} combinations of them"
            );
            refuse(call.site, problem)?;
        }
        for argument in arguments.iter_mut().filter(|it| branches > 1 && it.text.contains('(')) {
            *argument = self.hold(argument.clone(), "value");
        }
        Ok(self.branch_on_forms(function, arguments, &self.translator.least(&call.ty)))
    }

    /// The call for each form that an argument may have, chosen by the one that it has.
    fn branch_on_forms(&mut self, function: &Function, arguments: Vec<Code>, least: &Form) -> Code {
        let Some(at) = arguments.iter().position(|it| it.form.variants().len() > 1) else {
            return self.fixed_call(function, &arguments, least);
        };
        let (open, mut branches) = (&arguments[at], Vec::new());
        for variant in open.form.variants() {
            let mut arguments = arguments.clone();
            arguments[at] =
                open.then(&format!(".template as<{variant}>()"), variant.clone().into());
            let test = open.then(&format!(".template is<{variant}>()"), Form::plain("bool"));
            branches.push((test, self.branch_on_forms(function, arguments, least)));
        }
        let form = branches.iter().fold(least.clone(), |form, (_, call)| form.join(&call.form));
        let mut branches =
            branches.into_iter().rev().map(|(test, call)| (test, call.widened(&form)));
        let (_, last) = branches.next().expect("there are several forms");
        branches.fold(last, |otherwise, (test, call)| Code::conditional(test, call, otherwise))
    }

    fn fixed_call(&mut self, function: &Function, arguments: &[Code], least: &Form) -> Code {
        let (owner, name) = function.path.split_once("::").expect("a function has an owner");
        let given = Vec::from_iter(arguments.iter().flat_map(|it| it.form.variants()));
        let form = match least {
            Form::OneOf(_) if !given.is_empty() => result_of(function, &given).into(),
            Form::Plain(_) | Form::OneOf(_) | Form::Array(..) => least.clone(),
        };
        let needs = &mut self.translator.needs;
        match (function.path, given.first()) {
            ("Core::note" | "Core::notes" | "Core::recall", _) => needs.has_notes = true,
            ("Core::signal", _) => {
                needs.gathers_all |= given.iter().any(|it| it.arguments == ["Peers::All"])
            }
            (_, Some(ring @ Variant { template: "Ring", .. })) if owner == "Core" => {
                needs.rings.insert(ring.arguments[3..].join(", "));
            }
            _ => {}
        }
        if name == "new" {
            return Code::call(&format!("make_{}", owner.to_lowercase()), arguments, form);
        }
        let callee = arguments[0].then(&format!(".{name}"), form.clone());
        let call = Code::call(&callee.text, &arguments[1..], form);
        let effect = call.effect.max(callee.effect).max(effect_of(function, name));
        let order =
            given.first().filter(|_| function.path == "Global::order").map(|it| &it.arguments[1]);
        let constant = order.filter(|&order| order != EITHER).cloned();
        Code { effect, constant, ..call }
    }
}

fn effect_of(function: &Function, name: &str) -> Effect {
    match (function.borrow, name) {
        (
            Borrow::Shared | Borrow::Mutable,
            "notes" | "signals_taken" | "held" | "recall" | "bookmark",
        ) => Effect::ReadsCore,
        (Borrow::None | Borrow::Shared, _) | (Borrow::Mutable, "index") => Effect::None,
        (Borrow::Mutable, _) => Effect::ChangesCore,
    }
}

/// The form that the headers give a function's result, for arguments of these forms.
fn result_of(function: &Function, given: &[&Variant]) -> Variant {
    let mut arguments =
        Vec::from_iter(given.iter().flat_map(|it| &it.arguments).map(String::as_str));
    match function.path {
        "Global::dtype" => return Variant::new(TAG, &arguments[..1]),
        "Core::as_columns" => arguments[1] = "Order::ColMajor",
        "Global::t" => {
            arguments[1] = match arguments[1] {
                "Order::ColMajor" => "Order::RowMajor",
                "Order::Zn" => "Order::Nz",
                "Order::Nz" => "Order::Zn",
                // The transpose of a contiguous vector stays row-major.
                _ => EITHER,
            }
        }
        "Local::holding" => arguments[2] = arguments.pop().unwrap_or_default(),
        // All others pass on what their arguments have, in order.
        _ => {}
    }
    Variant::new(function.result, &arguments)
}
