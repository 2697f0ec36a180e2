//! Lowers the items of some files: structs and constants, each when it is first needed.

use std::collections::hash_map::Entry::Vacant;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use catlass_runtime::kernel::binding::{self, Value};
use catlass_runtime::text;
use proc_macro2::Span;
use syn::spanned::Spanned;

use super::code::{Entry, Line, Op, Program};
use super::machine::Machine;
use super::statement::Frame;
use super::types::{Place, Struct, Type};
use crate::emit::origin::Origins;
use crate::{Error, Result};

/// Each core copies the registers, and items nest on the lowering's stack.
const MAX_REGISTERS: usize = 1 << 16;
const MAX_NESTING: usize = 64;
const MAX_DEPTH: usize = 256;
const MAX_OPERATIONS: usize = 1 << 18;

pub(super) struct File<'a> {
    pub name: &'a str,
    pub syntax: &'a syn::File,
    pub origins: &'a Origins,
}

#[derive(Clone)]
pub(super) enum Definition {
    Struct(Type),
    Constant(Place),
}

pub(super) struct Lowering<'a> {
    files: &'a [File<'a>],
    /// All files share one namespace.
    pub items: BTreeMap<String, (usize, &'a syn::Item)>,
    definitions: HashMap<String, Definition>,
    /// The items being lowered, outermost first.
    nesting: Vec<String>,
    /// The expressions being lowered, in all of those.
    depth: usize,
    /// The functions that have been lowered at least once.
    pub reached: HashSet<String>,
    pub file: usize,
    /// The innermost call under way that a user's template makes.
    pub own_call: Option<u32>,
    places: Vec<String>,
    place_indices: HashMap<(usize, usize), u32>,
    pub program: Program,
    /// The function or constant being lowered.
    pub frame: Frame,
}

/// Lowers every item, and gives the program with an entry point for each `wanted` function it has.
pub(super) fn lower(files: &[File], wanted: &[&str]) -> Result<(Program, HashMap<String, Entry>)> {
    let mut lowering = Lowering {
        files,
        items: BTreeMap::new(),
        definitions: HashMap::new(),
        nesting: Vec::new(),
        depth: 0,
        reached: HashSet::new(),
        own_call: None,
        file: 0,
        places: Vec::new(),
        place_indices: HashMap::new(),
        program: Program { registers: vec![Value::Unit(())], ..Program::default() },
        frame: Frame::default(),
    };
    for (index, file) in files.iter().enumerate() {
        lowering.file = index;
        file.syntax.items.iter().try_for_each(|item| lowering.declare(item))?;
    }
    // In the order of the source, a constant that follows from the one before it needs no recursion.
    for item in files.iter().flat_map(|file| &file.syntax.items) {
        if let syn::Item::Const(item) = item {
            lowering.definition(&item.ident.to_string(), Span::call_site())?;
        }
    }
    let names: Vec<String> = lowering.items.keys().cloned().collect();
    let mut entries = HashMap::new();
    // What no entry point reaches is lowered too, to check it.
    for name in wanted.iter().copied().chain(names.iter().map(String::as_str)) {
        match lowering.function_named(name) {
            Some(function) if wanted.contains(&name) || !lowering.reached.contains(name) => {
                if let Vacant(entry) = entries.entry(name.to_owned()) {
                    entry.insert(lowering.entry_point(function)?);
                }
            }
            _ => drop(lowering.definition(name, Span::call_site())?),
        }
    }
    Ok((Program { places: lowering.places.into(), ..lowering.program }, entries))
}

impl<'a> Lowering<'a> {
    pub fn error<T>(&self, span: Span, problem: impl Into<String>) -> Result<T> {
        Err(Error::Template { place: self.name_of(span), problem: problem.into() })
    }

    fn origin(&self, span: Span) -> Option<&String> {
        self.files[self.file].origins.get(&span.start().line)
    }

    fn name_of(&self, span: Span) -> String {
        let printed = || format!("{}:{}", self.files[self.file].name, span.start().line);
        self.origin(span).cloned().unwrap_or_else(printed)
    }

    /// The index of the place that reports name for what happens at `span`. Within a built-in
    /// function that a user's template has called, it is that call.
    pub fn place(&mut self, span: Span) -> u32 {
        if let Some(call) = self.own_call.filter(|_| self.origin(span).is_none()) {
            return call;
        }
        let key = (self.file, span.start().line);
        if !self.place_indices.contains_key(&key) {
            self.place_indices.insert(key, self.places.len() as u32);
            self.places.push(self.name_of(span));
        }
        self.place_indices[&key]
    }

    /// Lowers another item in the middle of this one. `lower` starts with an empty frame.
    pub fn within<T>(
        &mut self,
        (name, file): (&str, usize),
        used_at: Span,
        lower: impl FnOnce(&mut Self, &mut Frame) -> Result<T>,
    ) -> Result<T> {
        if self.nesting.iter().any(|outer| outer == name) {
            return self.error(used_at, format!("`{name}` uses itself; kernels cannot recurse"));
        }
        if self.nesting.len() == MAX_NESTING || self.frame.lines.len() > MAX_OPERATIONS {
            let limits = format!(
                "calls may nest {MAX_NESTING} deep, and expand to {MAX_OPERATIONS} operations"
            );
            return self.error(used_at, limits);
        }
        let own_call =
            if self.origin(used_at).is_some() { Some(self.place(used_at)) } else { self.own_call };
        let outer = (
            std::mem::replace(&mut self.file, file),
            std::mem::replace(&mut self.own_call, own_call),
        );
        let mut frame = std::mem::take(&mut self.frame);
        self.nesting.push(name.to_owned());
        let lowered = lower(self, &mut frame)?;
        self.nesting.pop();
        ((self.file, self.own_call), self.frame) = (outer, frame);
        Ok(lowered)
    }

    /// Lowers a part of an expression.
    pub fn deeper<T>(
        &mut self,
        part: &syn::Expr,
        lower: fn(&mut Self, &syn::Expr) -> Result<T>,
    ) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return self.error(
                part.span(),
                format!("expressions may nest {MAX_DEPTH} deep, with the functions that they call"),
            );
        }
        self.depth += 1;
        let lowered = lower(self, part);
        self.depth -= 1;
        lowered
    }

    pub fn outside<T>(&self, node: &impl Spanned, what: &str) -> Result<T> {
        self.error(node.span(), format!("{what} is outside the kernel subset of Rust"))
    }

    pub fn unknown<'k, T>(
        &self,
        span: Span,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'k str>,
    ) -> Result<T> {
        let hint = text::closest(name, known)
            .map_or_else(String::new, |near| format!("; did you mean `{near}`?"));
        self.error(span, format!("there is no {what} `{name}`{hint}"))
    }

    pub fn item_names(&self) -> impl Iterator<Item = &str> {
        self.items.keys().map(String::as_str)
    }

    /// Appends an operation, and gives its index.
    pub fn emit(&mut self, op: Op, span: Span) -> usize {
        let place = self.place(span);
        self.frame.lines.push(Line { op, place });
        self.frame.lines.len() - 1
    }

    /// Fresh registers for a value.
    pub fn allocate(&mut self, ty: Type, span: Span) -> Result<Place> {
        let register = self.program.registers.len();
        let end = register + ty.width() as usize;
        if end > MAX_REGISTERS {
            return self.error(span, format!("a kernel may hold {MAX_REGISTERS} scalars in all"));
        }
        self.program.registers.resize(end, Value::Unit(()));
        Ok(Place { register: register as u32, ty })
    }

    pub fn literal(&mut self, value: Value, span: Span) -> Result<Place> {
        let place = self.allocate(Type::Word(value.type_name()), span)?;
        self.program.registers[place.register as usize] = value;
        Ok(place)
    }

    fn declare(&mut self, item: &'a syn::Item) -> Result<()> {
        let ident = match item {
            syn::Item::Use(_) => return Ok(()),
            syn::Item::Const(item) => &item.ident,
            syn::Item::Fn(item) => &item.sig.ident,
            syn::Item::Struct(item) => &item.ident,
            _ => return self.outside(item, "an item other than `const`, `struct`, `fn` or `use`"),
        };
        let name = if ident == "_" { format!("_ {}", self.items.len()) } else { ident.to_string() };
        match self.items.insert(name, (self.file, item)) {
            Some(_) => self.error(ident.span(), format!("`{ident}` is defined twice")),
            None => Ok(()),
        }
    }

    /// The struct or constant of this name, lowered.
    pub fn definition(&mut self, name: &str, used_at: Span) -> Result<Option<Definition>> {
        let Some(&(file, item)) = self.items.get(name) else { return Ok(None) };
        if let Some(definition) = self.definitions.get(name) {
            return Ok(Some(definition.clone()));
        }
        let definition = match item {
            syn::Item::Const(item) => self.within((name, file), used_at, |this, _| {
                let ty = this.resolve_type(&item.ty)?;
                this.constant(&item.expr, &ty).map(Definition::Constant)
            })?,
            syn::Item::Struct(item) => {
                Definition::Struct(
                    self.within((name, file), used_at, |this, _| this.structure(item))?,
                )
            }
            _ => return Ok(None),
        };
        self.definitions.insert(name.to_owned(), definition.clone());
        Ok(Some(definition))
    }

    /// Evaluates an expression now. Its registers keep the value in every core.
    pub fn constant(&mut self, expression: &syn::Expr, ty: &Type) -> Result<Place> {
        let outer =
            std::mem::replace(&mut self.frame, Frame { is_constant: true, ..Frame::default() });
        let place = self.expression_of(expression, ty)?;
        let lines = std::mem::replace(&mut self.frame, outer).lines;

        let mut registers = std::mem::take(&mut self.program.registers);
        let outcome = Machine::new(&self.program, &mut registers, None).run(&lines);
        self.program.registers = registers;
        let failure = |place: u32, problem| Error::Template {
            place: self.places[place as usize].clone(),
            problem,
        };
        outcome.map(|()| place).map_err(|stop| failure(stop.place, stop.message))
    }

    fn structure(&mut self, item: &syn::ItemStruct) -> Result<Type> {
        let (syn::Fields::Named(named), true) = (&item.fields, item.generics.params.is_empty())
        else {
            return self.outside(&item.ident, "a generic struct, or one without named fields,");
        };
        let derives_copy = |attribute: &syn::Attribute| {
            let list = attribute.meta.require_list();
            attribute.path().is_ident("derive")
                && list.is_ok_and(|list| list.tokens.to_string().contains("Copy"))
        };
        if !item.attrs.iter().any(derives_copy) {
            return self.outside(&item.ident, "a struct that does not derive `Copy`");
        }
        let mut fields = Vec::new();
        for field in &named.named {
            let name = field.ident.as_ref().map(ToString::to_string).unwrap_or_default();
            fields.push((name, self.resolve_type(&field.ty)?));
        }
        Ok(Type::Struct(Arc::new(Struct { name: item.ident.to_string(), fields })))
    }

    pub fn resolve_type(&mut self, ty: &syn::Type) -> Result<Type> {
        match ty {
            syn::Type::Tuple(tuple) if tuple.elems.is_empty() => Ok(Type::UNIT),
            syn::Type::Array(array) => Ok(Type::Array(
                Box::new(self.resolve_type(&array.elem)?),
                self.array_length(&array.len)?,
            )),
            syn::Type::Path(path) if let Some(ident) = path.path.get_ident() => {
                let name = ident.to_string();
                if let Some(word) = binding::TYPES.iter().find(|&&word| word == name) {
                    return Ok(Type::Word(word));
                }
                match self.definition(&name, ident.span())? {
                    Some(Definition::Struct(ty)) => Ok(ty),
                    _ => self.outside(ident, &format!("the type `{name}`")),
                }
            }
            _ => self.outside(ty, "this type"),
        }
    }

    pub fn array_length(&mut self, length: &syn::Expr) -> Result<u32> {
        let place = self.constant(length, &Type::USIZE)?;
        let length: usize = binding::Word::unwrap(&self.program.registers[place.register as usize]);
        Ok(length.try_into().unwrap_or(u32::MAX))
    }
}
