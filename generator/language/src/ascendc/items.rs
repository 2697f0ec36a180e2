//! Constants, structs and functions, in an order that C++ takes.

use std::collections::BTreeSet;

use catlass_runtime::text::list;

use super::body::{Printer, reached};
use super::names::first_free;
use super::text::{comment, indented, wrapped};
use super::{Form, Instance, Side, Translator};
use crate::tree::{Comments, Item, Kind};
use crate::{Result, Struct, Type};

pub(super) struct PrintedConstant(Vec<String>);

impl Translator<'_> {
    pub(super) fn constant(&mut self, index: usize) -> Result<PrintedConstant> {
        let (constant, name) =
            (&self.program.constants[index], self.names.constant(index).to_owned());
        let helper = first_free(&format!("value_of_{name}"), |it| self.names.is_item(it));
        let (is_by_user, value) =
            (self.program.is_by_user(constant.body.value.site), &constant.body.value);
        let mut printer = Printer::new(self, &constant.body, None);
        let (value, message) = match &value.kind {
            Kind::Assert { condition, message } if constant.name == "_" => {
                (&**condition, Some(printer.message(message)))
            }
            _ => (value, None),
        };
        let code = reached(printer.value(value))?.expect("a constant has a value");
        printer.lines.push(code.text);
        let (mut steps, _) = printer.finish(&[]);
        let (mut text, mut lines) = (steps.pop().unwrap_or_default(), Vec::new());
        // Any header may have defined a macro of the name that a user chose.
        lines.extend((is_by_user && message.is_none()).then(|| format!("#undef {name}")));
        if !steps.is_empty() {
            steps.push(format!("return {text};"));
            lines
                .extend([format!("CK_HOST_DEVICE constexpr {} {helper}()", code.form), "{".into()]);
            lines.extend(indented(steps).chain(["}".into()]));
            text = format!("{helper}()");
        }
        lines.push(match message {
            Some(message) => format!("static_assert({text}, {message});"),
            None => format!("inline constexpr {} {name} = {text};", code.form.or_auto()),
        });
        self.constants.push(code.form);
        Ok(PrintedConstant(commented(&constant.comments, lines)))
    }

    pub(super) fn items(&self, constants: Vec<PrintedConstant>, built_in: usize) -> String {
        let items = self.program.modules.iter().flat_map(|module| &module.items);
        let mut structs = Vec::from_iter(items.filter_map(|item| match item {
            Item::Struct(definition) => Some(&**definition).filter(|it| it.module != built_in),
            Item::Constant(_) | Item::Function(_) => None,
        }));
        structs.sort_by_key(|definition| definition.depth);
        let names_struct = |PrintedConstant(lines): &PrintedConstant| {
            let code = lines.iter().filter(|line| !line.trim_start().starts_with("//"));
            let mut words =
                code.flat_map(|line| line.split(|it: char| !it.is_alphanumeric() && it != '_'));
            words.any(|word| structs.iter().any(|it| self.names.of_struct(it) == word))
        };
        let early = constants.iter().position(names_struct).unwrap_or(constants.len());
        let [before, after] = [&constants[..early], &constants[early..]]
            .map(|constants| constants.iter().flat_map(|it| it.0.clone()).collect());
        let paragraphs = std::iter::once(before)
            .chain(structs.iter().map(|definition| self.structure(definition)))
            .chain([after])
            .chain((0..self.program.functions.len()).flat_map(|index| self.function(index)));
        let paragraphs = paragraphs.map(|lines: Vec<String>| {
            let text = String::from_iter(lines.iter().map(|line| wrapped(line) + "\n"));
            text.trim().to_owned()
        });
        Vec::from_iter(paragraphs.filter(|text| !text.is_empty())).join("\n\n")
    }

    fn structure(&self, definition: &Struct) -> Vec<String> {
        let (name, mut members) = (self.names.of_struct(definition), Vec::new());
        let names =
            Vec::from_iter((0..definition.fields.len()).map(|at| self.names.field(definition, at)));
        for (index, field) in definition.fields.iter().enumerate() {
            let member = format!("{} {};", self.field(definition, index), names[index]);
            members.extend(commented(&field.comments, vec![member]));
        }
        if definition.traits.iter().any(|it| it == "PartialEq") {
            let tests = String::from_iter(names.iter().map(|it| format!("a.{it} == b.{it} && ")));
            let unused = "[[maybe_unused]] const";
            members.extend([
                String::new(),
                format!("friend CK_HOST_DEVICE constexpr bool operator==({unused} {name}& a, {unused} {name}& b)"),
                "{".into(),
            ]);
            members.extend(indented(vec![format!("return {tests}true;")]).chain(["}".into()]));
        }
        let lines = std::iter::once(format!("struct {name} {{")).chain(indented(members));
        commented(&definition.comments, lines.chain(["};".into()]).collect())
    }

    /// One template if all of a function's instances read alike, and otherwise an overload for each.
    fn function(&self, index: usize) -> Vec<Vec<String>> {
        let instances = Vec::from_iter(self.instances.iter().filter(|it| it.signature.0 == index));
        let reads_alike = |pair: &[&Instance]| {
            (&pair[0].lines, &pair[0].parameters) == (&pair[1].lines, &pair[1].parameters)
        };
        let together =
            if instances.windows(2).all(reads_alike) { instances.len().max(1) } else { 1 };
        instances.chunks(together).map(|alike| self.definition(index, alike)).collect()
    }

    fn definition(&self, index: usize, alike: &[&Instance]) -> Vec<String> {
        let (function, first) = (&self.program.functions[index], alike[0]);
        let (mut generics, mut parameters) = (Vec::<String>::new(), Vec::new());
        for (at, (variable, name)) in
            function.parameters().iter().zip(&first.parameters).enumerate()
        {
            let mut ty = first.signature.1[at].to_string();
            if alike.iter().any(|it| it.signature.1[at] != first.signature.1[at]) {
                let is_taken =
                    |it: &str| self.names.is_item(it) || generics.iter().any(|known| known == it);
                ty = first_free(&format!("{}Type", camel_case(&variable.name)), is_taken);
                generics.push(ty.clone());
            }
            parameters.push(match variable.ty {
                Type::Struct(_) | Type::Array(..) => format!("const {ty}& {name}"),
                Type::Scalar(_) | Type::Core | Type::Never | Type::Unknown(..) => {
                    format!("{ty} {name}")
                }
            });
        }
        let sides = BTreeSet::from_iter(alike.iter().flat_map(|it| &it.sides));
        let qualifier = match [Side::Host, Side::Device].map(|side| sides.contains(&side)) {
            [true, true] => "CK_HOST_DEVICE",
            [true, false] => "inline",
            [false, _] => "CK_DEVICE",
        };
        let has_one_result = alike.iter().all(|it| it.result == first.result);
        let result = if has_one_result { first.result.clone() } else { Form::plain("auto") };
        let classes = list(generics.iter().map(|name| format!("class {name}")));
        let head =
            format!("{qualifier} {result} {}({})", self.names.function(index), list(parameters));
        let template = (!generics.is_empty()).then(|| format!("template <{classes}>"));
        let body =
            indented(first.lines.iter().skip_while(|line| line.is_empty()).cloned().collect());
        let lines = template.into_iter().chain([head, "{".into()]).chain(body).chain(["}".into()]);
        commented(&function.comments, lines.collect())
    }
}

fn commented(comments: &Comments, lines: Vec<String>) -> Vec<String> {
    comments.iter().map(|line| comment(line)).chain(lines).collect()
}

fn camel_case(name: &str) -> String {
    let capitalised = |word: &str| {
        let mut letters = word.chars();
        String::from_iter(
            letters.next().map(|it| it.to_ascii_uppercase()).into_iter().chain(letters),
        )
    };
    name.split('_').map(capitalised).collect()
}
