//! Lowers the items of some files: structs, constants and functions, each when it is first needed.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use catlass_runtime::kernel::binding::{self, Value};
use catlass_runtime::text;
use proc_macro2::Span;
use syn::spanned::Spanned;

use super::code::{Entry, Line, Op, Program};
use super::machine::Machine;
use super::statement::Frame;
use super::types::{Place, Struct, Type};
use crate::{Error, Result};

/// Each core copies the registers, and items nest on the lowering's stack, then on the core's.
const MAX_REGISTERS: usize = 1 << 16;
const MAX_NESTING: usize = 64;

pub(super) struct File<'a> {
    pub name: &'a str,
    pub syntax: &'a syn::File,
}

#[derive(Clone)]
pub(super) enum Definition {
    Struct(Type),
    Constant(Place),
    Function(Entry),
}

pub(super) struct Lowering<'a> {
    files: &'a [File<'a>],
    /// All files share one namespace.
    items: BTreeMap<String, (usize, &'a syn::Item)>,
    /// `None` while an item is being lowered.
    definitions: HashMap<String, Option<Definition>>,
    nesting: usize,
    file: usize,
    places: Vec<String>,
    place_indices: HashMap<(usize, usize), u32>,
    pub program: Program,
    /// The function or constant being lowered.
    pub frame: Frame,
}

/// Lowers every item, and gives the program and its functions.
pub(super) fn lower(files: &[File]) -> Result<(Program, HashMap<String, Entry>)> {
    let mut lowering = Lowering {
        files,
        items: BTreeMap::new(),
        definitions: HashMap::new(),
        nesting: 0,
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
    let mut entries = HashMap::new();
    for name in lowering.items.keys().cloned().collect::<Vec<_>>() {
        if let Some(Definition::Function(entry)) = lowering.definition(&name, Span::call_site())? {
            entries.insert(name, entry);
        }
    }
    Ok((Program { places: lowering.places.into(), ..lowering.program }, entries))
}

impl<'a> Lowering<'a> {
    pub fn error<T>(&self, span: Span, problem: impl Into<String>) -> Result<T> {
        let place = format!("{}:{}", self.files[self.file].name, span.start().line);
        Err(Error::Template { place, problem: problem.into() })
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
        let (file, line) = (self.file, span.start().line);
        let place = *self.place_indices.entry((file, line)).or_insert_with(|| {
            self.places.push(format!("{}:{line}", self.files[file].name));
            self.places.len() as u32 - 1
        });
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

    /// The item of this name, lowered.
    pub fn definition(&mut self, name: &str, used_at: Span) -> Result<Option<Definition>> {
        let Some(&(file, item)) = self.items.get(name) else { return Ok(None) };
        match self.definitions.get(name) {
            Some(Some(definition)) => return Ok(Some(definition.clone())),
            Some(None) => {
                return self
                    .error(used_at, format!("`{name}` uses itself; kernels cannot recurse"));
            }
            None if self.nesting == MAX_NESTING => {
                return self.error(used_at, format!("items may nest {MAX_NESTING} deep"));
            }
            None => self.definitions.insert(name.to_owned(), None),
        };

        let outer = (std::mem::replace(&mut self.file, file), std::mem::take(&mut self.frame));
        self.nesting += 1;
        let definition = match item {
            syn::Item::Const(item) => {
                let ty = self.resolve_type(&item.ty)?;
                Definition::Constant(self.constant(&item.expr, &ty)?)
            }
            syn::Item::Struct(item) => Definition::Struct(self.structure(item)?),
            syn::Item::Fn(item) => Definition::Function(self.function(item)?),
            _ => return Ok(None),
        };
        self.nesting -= 1;
        (self.file, self.frame) = outer;
        self.definitions.insert(name.to_owned(), Some(definition.clone()));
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

    fn function(&mut self, item: &syn::ItemFn) -> Result<Entry> {
        let signature = &item.sig;
        let is_plain = signature.generics.params.is_empty()
            && signature.asyncness.is_none()
            && signature.constness.is_none()
            && matches!(signature.safety, syn::Safety::Default);
        if !is_plain {
            return self
                .outside(&signature.ident, "a generic, `const`, `async` or `unsafe` function");
        }
        let mut parameters = Vec::new();
        for input in &signature.inputs {
            let syn::FnArg::Typed(input) = input else { return self.outside(input, "`self`") };
            let ty = if is_core(&input.ty) { Type::Core } else { self.resolve_type(&input.ty)? };
            let place = self.allocate(ty, signature.ident.span())?;
            self.bind(&input.pat, place.clone())?;
            parameters.push(place);
        }
        let ty = match &signature.output {
            syn::ReturnType::Default => Type::UNIT,
            syn::ReturnType::Type(_, ty) => self.resolve_type(ty)?,
        };
        let result = self.allocate(ty, signature.ident.span())?;
        self.frame.result = Some(result.clone());

        let value = self.block(&item.block)?;
        self.assign(&result, &value, item.block.brace_token.span.close())?;
        self.program.functions.push(std::mem::take(&mut self.frame.lines));
        Ok(Entry { function: self.program.functions.len() as u32 - 1, parameters, result })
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

/// Whether it is `&mut Core`.
fn is_core(ty: &syn::Type) -> bool {
    let syn::Type::Reference(reference) = ty else { return false };
    let names_core =
        matches!(&*reference.elem, syn::Type::Path(path) if path.path.is_ident("Core"));
    reference.mutability.is_some() && names_core
}
