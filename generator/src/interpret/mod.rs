//! Does for an interpreted GEMM what the generated `register` module does for a compiled one.

mod interface;
mod places;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use catlass_language::interpreter::{self, Code, Entry, Machine};
use catlass_language::tree::Program;
use catlass_language::{File, Type};
use catlass_runtime::kernel::binding::{self, Value, Word};
use catlass_runtime::kernel::gemm::{Binder, Problem};
use catlass_runtime::kernel::isa::Purpose;
use catlass_runtime::kernel::{Core, Launch};

use self::interface::{check_fields, public_function, public_struct};
use self::places::Places;
use crate::Result;
use crate::check::Plan;
use crate::emit::arguments::{Argument, Binding, arguments};
use crate::emit::device::{DeviceFiles, Rendered};
use crate::emit::{self, Templates};

/// The runtime's `Problem`.
const PRELUDE: &str = "use catlass_runtime::kernel::{Indices, Window};
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Problem {
    pub m: usize, pub n: usize, pub k: usize, pub matrices: usize, pub cores: usize,
    pub groups: Indices, pub window: Window,
}";

const RUNTIME_NAME: &str = "the runtime";

/// The indices of the program's modules.
const RUNTIME: usize = 0;
const TILING: usize = 1;
const KERNEL: usize = 2;

pub(crate) struct GemmProgram {
    code: Code,
    places: Places,
    /// The functions that the host calls or launches.
    entries: HashMap<String, Entry>,
    /// The offset of `blocks` among the scalars of a `Tiling`.
    blocks: usize,
    arguments: Vec<Argument>,
    only_pads: bool,
    /// The constants that hazards are reported by.
    names: Vec<(String, Value)>,
}

impl GemmProgram {
    /// Prepares the kernel for the plan's own chip.
    pub fn compile(plan: &Plan, templates: &Templates) -> Result<Self> {
        let files = DeviceFiles::render(plan, templates, &emit::context::of(plan))?;
        let compiled = Self::lower(plan, Places::new(files));
        emit::source::forget_spans();
        compiled
    }

    fn lower(plan: &Plan, places: Places) -> Result<Self> {
        let (program, names) = typed_tree(&places)?;
        let (arguments, only_pads) =
            (arguments(&plan.config), emit::context::only_pads(&plan.config));
        let [problem, tiling, args] = [(RUNTIME, "Problem"), (TILING, "Tiling"), (KERNEL, "Args")]
            .map(|(module, name)| public_struct(&program, module, name));
        let (problem, tiling, args) = (problem?, tiling?, args?);
        let blocks = check_fields(&program, &arguments, &tiling, &args)?;

        let export = |module, name: &str, parameters: &[&Type], result: &Type| {
            public_function(&program, &places, module, name, parameters, result)
        };
        let core_program = |name| export(KERNEL, name, &[&Type::Core, &args], &Type::UNIT);
        let mut functions =
            vec![export(TILING, "plan", &[&problem], &tiling)?, core_program("cube")?];
        for Argument { name, binding, .. } in &arguments {
            if let Binding::Workspace(_) = binding {
                let shape = Type::Array(Box::new(Type::USIZE), 2);
                functions.push(export(KERNEL, &format!("{name}_shape"), &[&tiling], &shape)?);
            }
        }
        if only_pads {
            functions.push(export(KERNEL, "repacks", &[&args], &Type::BOOL)?);
        }
        if emit::context::has_vector_cores(plan) {
            functions.push(core_program("vector")?);
        }

        let (code, entries) =
            interpreter::lower(&program, &functions).map_err(|refusal| places.error(refusal))?;
        let entries = functions.iter().map(|function| function.name.clone()).zip(entries).collect();
        Ok(Self { code, places, entries, blocks, arguments, only_pads, names })
    }

    pub fn prepare(self: &Arc<Self>, mut call: Binder) -> catlass_runtime::Result<Launch> {
        let Problem { m, n, k, matrices, cores, groups, window, .. } = call.problem();
        let problem =
            [&[m, n, k, matrices, cores].map(Value::Usize)[..], &[groups.wrap(), window.wrap()]]
                .concat();
        let mut registers = self.code.registers.clone();
        let tiling = self.call_on_host(&self.entries["plan"], &problem, &mut registers)?;
        let blocks = usize::unwrap(&tiling[self.blocks]);

        let mut args: Vec<Value> = Vec::new();
        for Argument { name, binding, .. } in &self.arguments {
            let given = || Word::unwrap(&args[args.len() - 1]);
            args.push(match binding {
                Binding::Tensor(name) => call.tensor(name)?.wrap(),
                Binding::OptionalTensor(name) => call.optional_tensor(name)?.wrap(),
                Binding::Scalar(name) => call.scalar(name)?.wrap(),
                Binding::Transposed => call.transposed(given())?.wrap(),
                Binding::Padded => call.padded(given())?.wrap(),
                Binding::Blocked(dtype) => call.blocked(given(), *dtype)?.wrap(),
                Binding::Workspace(dtype) => {
                    let shape = self.call_on_host(
                        &self.entries[&format!("{name}_shape")],
                        &tiling,
                        &mut registers,
                    )?;
                    call.workspace(*dtype, [0, 1].map(|axis| usize::unwrap(&shape[axis])))?.wrap()
                }
            });
        }
        args.extend(tiling);

        let mut launch = call.finish(blocks);
        let this = self.clone();
        binding::set_places(
            &mut launch,
            Arc::new(move |index, purpose| this.place(index, purpose)),
        );
        for (name, value) in &self.names {
            match *value {
                Value::Slots(slots) => launch.name_slots(name, slots),
                Value::Ring(ring) => launch.name_ring(name, ring),
                _ => launch.name_signal(name, usize::unwrap(value)),
            }
        }
        launch.on_cube(self.core_program("cube", &args));
        let is_idle = self.only_pads
            && self.call_on_host(&self.entries["repacks"], &args, &mut registers)?
                == [Value::Bool(false)];
        if self.entries.contains_key("vector") && !is_idle {
            launch.on_vector(self.core_program("vector", &args));
        }
        Ok(launch)
    }

    fn place(&self, index: u32, purpose: Purpose) -> String {
        self.places.of(self.code.sites[index as usize], purpose)
    }

    fn call_on_host(
        &self,
        entry: &Entry,
        argument: &[Value],
        registers: &mut [Value],
    ) -> catlass_runtime::Result<Vec<Value>> {
        registers[entry.parameters[0].clone()].copy_from_slice(argument);
        Machine::new(&self.code, registers, None).call(entry).map_err(|stop| {
            catlass_runtime::Error::Invalid(format!(
                "{}: {}",
                self.place(stop.place, Purpose::Hazard),
                stop.message
            ))
        })?;
        Ok(registers[entry.result.clone()].to_vec())
    }

    fn core_program(
        self: &Arc<Self>,
        name: &'static str,
        args: &[Value],
    ) -> impl Fn(&mut Core) + use<> {
        let (this, mut initial) = (self.clone(), self.code.registers.clone());
        initial[self.entries[name].parameters[1].clone()].copy_from_slice(args);
        move |core| {
            let entry = &this.entries[name];
            if let Err(stop) =
                Machine::new(&this.code, &mut initial.clone(), Some(core)).call(entry)
            {
                binding::abort(core, stop.place, stop.message);
            }
        }
    }
}

/// Checks a kernel's files, after the declarations that they import from the runtime. Also gives the
/// values of the constants that hazards are reported by.
fn typed_tree(places: &Places) -> Result<(Program, Vec<(String, Value)>)> {
    let parse = |text: &str| syn::parse_file(text).expect("the generator wrote this text").items;
    let DeviceFiles { tiling, kernel, .. } = &places.files;
    let sources = places.files.parse()?;
    let names = emit::names::of(&sources[1].syntax, &kernel.body.text);
    let [tiling_items, kernel_items] = sources.map(|source| {
        let mut items = parse(&source.imports.concat());
        items.extend(source.syntax.items);
        items
    });
    let runtime = File {
        name: RUNTIME_NAME,
        path: "catlass_runtime::kernel::gemm",
        heading: "",
        items: &parse(PRELUDE),
        text: PRELUDE,
        user_lines: BTreeSet::new(),
    };
    let files = [
        runtime,
        file("super::tiling", tiling, &tiling_items),
        file("super::kernel", kernel, &kernel_items),
    ];
    let program = catlass_language::check(&files).map_err(|refusal| places.error(refusal))?;
    let value = |(_, name): (_, String)| {
        let constant = program.constants.iter().rfind(|constant| constant.name == name)?;
        Some((name, *constant.value.first()?))
    };
    let names = names.into_iter().filter_map(value).collect();
    Ok((program, names))
}

fn file<'a>(path: &'a str, rendered: &'a Rendered, items: &'a [syn::Item]) -> File<'a> {
    let Rendered { name, heading, body } = rendered;
    let user_lines = body.origins.keys().copied().collect();
    File { name, path, heading, items, text: &body.text, user_lines }
}
