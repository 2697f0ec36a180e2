//! Prints the typed tree as Ascend C, over the headers in `templates/export/ascendc/src/device`.
//!
//! In Rust a matrix carries its type, its buffer and its pipes as data. In C++ they are part of its
//! [`Form`], so a function is translated once for each list of forms that it is called with, and a
//! condition on them is decided here. Where control flow joins two forms, the variable, field or
//! result gets one that covers both, and the translation starts over until none grows.

mod api;
mod body;
mod code;
mod control;
mod expression;
mod form;
mod items;
mod names;
mod text;

use std::collections::{BTreeSet, HashMap};

use self::body::Printer;
use self::code::Effect;
pub use self::form::Form;
use self::names::Names;
pub use self::text::{comment, literal};
use crate::tree::{Function, Program};
use crate::{Result, Struct, Type, refuse};

/// Far more than a kernel that people write has.
const MOST_INSTANCES: usize = 1 << 12;

/// Where a function runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    /// On the host, before the launch.
    Host,
    /// On a core.
    Device,
}

/// What the code around the translation does with it.
pub struct Frame<'p> {
    /// The functions that it calls.
    pub entries: &'p [(&'p Function, Side)],
    /// The struct that it fills in, and the form of each field that is a matrix.
    pub arguments: (&'p Struct, &'p [Option<Form>]),
    /// The module whose items its headers already have.
    pub built_in: usize,
    /// The names that it declares or uses.
    pub names: &'p [&'p str],
}

/// A program as C++.
pub struct Translation {
    /// Its constants, structs and functions, each after what it uses.
    pub items: String,
    /// The name of each of the frame's entries.
    pub entries: Vec<String>,
    /// The name of the frame's struct.
    pub arguments: String,
    /// The name and the form of each of that struct's fields.
    pub fields: Vec<(String, Form)>,
    /// What the core must keep or be launched with.
    pub needs: Needs,
}

/// What a program's calls need beside instructions.
#[derive(Default)]
pub struct Needs {
    /// The producer and the consumer of each ring, as `Pipe::Mte2, Pipe::Mte1`.
    pub rings: BTreeSet<String>,
    /// Whether it takes or reads notes.
    pub has_notes: bool,
    /// Whether it signals to all cores, which must then all run at once.
    pub gathers_all: bool,
}

/// A function, with the forms of its arguments.
type Signature = (usize, Vec<Form>);

/// A place whose form is the join of all that is ever put there.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Slot {
    Field(*const Struct, usize),
    Variable(Option<Signature>, *const crate::tree::Variable),
    Result(Signature),
}

/// One translation of a function.
struct Instance {
    signature: Signature,
    /// Their names. One that is not used is a comment.
    parameters: Vec<String>,
    result: Form,
    lines: Vec<String>,
    effect: Effect,
    callees: Vec<usize>,
    sides: BTreeSet<Side>,
}

struct Translator<'p> {
    program: &'p Program,
    names: Names,
    slots: HashMap<Slot, Form>,
    /// Whether a slot has grown since it was last read, so that what has been printed is stale.
    has_grown: bool,
    constants: Vec<Form>,
    instances: Vec<Instance>,
    known: HashMap<Signature, usize>,
    needs: Needs,
}

/// Translates a program's constants, and all that the frame's entries reach.
pub fn translate(program: &Program, frame: &Frame) -> Result<Translation> {
    let (arguments, forms) = frame.arguments;
    let given = forms.iter().enumerate();
    let mut translator = Translator {
        program,
        names: Names::of(program, frame),
        slots: given
            .filter_map(|(index, form)| Some((Slot::Field(arguments, index), form.clone()?)))
            .collect(),
        has_grown: false,
        constants: Vec::new(),
        instances: Vec::new(),
        known: HashMap::new(),
        needs: Needs::default(),
    };
    loop {
        let constants = translator.run(frame)?;
        if std::mem::take(&mut translator.has_grown) {
            continue;
        }
        let names = &translator.names;
        let entry = |(function, _): &(&Function, Side)| names.function(index_of(program, function));
        let field = |at| (names.field(arguments, at).to_owned(), translator.field(arguments, at));
        return Ok(Translation {
            items: translator.items(constants, frame.built_in),
            entries: frame.entries.iter().map(entry).map(str::to_owned).collect(),
            arguments: names.of_struct(arguments).to_owned(),
            fields: (0..arguments.fields.len()).map(field).collect(),
            needs: translator.needs,
        });
    }
}

fn index_of(program: &Program, function: &Function) -> usize {
    let found = program.functions.iter().position(|it| std::ptr::eq(it, function));
    found.expect("an entry is one of the program's functions")
}

impl Translator<'_> {
    /// One pass over the program. It gives the text of each constant.
    fn run(&mut self, frame: &Frame) -> Result<Vec<items::PrintedConstant>> {
        (self.constants, self.instances, self.needs) = Default::default();
        self.known.clear();
        let constants = (0..self.program.constants.len()).map(|index| self.constant(index));
        let constants = constants.collect::<Result<_>>()?;
        for &(function, side) in frame.entries {
            let forms = function.parameters().iter().map(|it| self.least(&it.ty)).collect();
            let instance = self.instance((index_of(self.program, function), forms))?;
            self.run_on(instance, side);
        }
        Ok(constants)
    }

    fn instance(&mut self, signature: Signature) -> Result<usize> {
        if let Some(&known) = self.known.get(&signature) {
            return Ok(known);
        }
        let function = &self.program.functions[signature.0];
        if self.instances.len() >= MOST_INSTANCES {
            let problem = format!(
                "in C++, a kernel's functions may be called with {MOST_INSTANCES} lists of types in all"
            );
            return refuse(function.site, problem);
        }
        let instance = Printer::function(self, function, signature.clone())?;
        self.known.insert(signature, self.instances.len());
        self.instances.push(instance);
        Ok(self.instances.len() - 1)
    }

    fn run_on(&mut self, instance: usize, side: Side) {
        if self.instances[instance].sides.insert(side) {
            for callee in self.instances[instance].callees.clone() {
                self.run_on(callee, side);
            }
        }
    }

    /// The form of a type before anything is known of its values.
    fn least(&self, ty: &Type) -> Form {
        Form::least(ty, &|definition| self.names.of_struct(definition).to_owned())
    }

    fn field(&self, definition: &Struct, index: usize) -> Form {
        let known = self.slots.get(&Slot::Field(definition, index)).cloned();
        known.unwrap_or_else(|| self.least(&definition.fields[index].ty))
    }

    /// Puts a form in a slot, and gives the slot's.
    fn join(&mut self, slot: Slot, form: &Form) -> Form {
        let known = self.slots.entry(slot).or_insert_with(|| form.clone());
        let joined = known.join(form);
        self.has_grown |= joined != *known;
        known.clone_from(&joined);
        joined
    }
}
