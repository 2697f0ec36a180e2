//! Does for an interpreted GEMM what the generated `register` module does for a compiled one.

use std::collections::HashMap;
use std::sync::Arc;

use catlass_runtime::kernel::binding::{self, Value, Word};
use catlass_runtime::kernel::gemm::{Binder, Problem};
use catlass_runtime::kernel::{Core, Launch};
use catlass_runtime::text;

use crate::check::Plan;
use crate::emit::arguments::{Argument, Binding, arguments};
use crate::emit::origin::Origins;
use crate::emit::print::Printed;
use crate::emit::{self, Module, Templates};
use crate::language::interpreter::{self, Code, Entry, Machine};
use crate::language::tree::{Function, Item, Program};
use crate::language::{self, File, Type};
use crate::{Error, Result};

/// The runtime's `Problem`.
const PRELUDE: &str = "use catlass_runtime::kernel::{Indices, Window};
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Problem {
    pub m: usize, pub n: usize, pub k: usize, pub matrices: usize, pub cores: usize,
    pub groups: Indices, pub window: Window,
}";

/// The indices of the program's modules.
const RUNTIME: usize = 0;
const TILING: usize = 1;
const KERNEL: usize = 2;

pub(crate) struct GemmProgram {
    code: Code,
    /// The functions that the host calls or launches.
    entries: HashMap<String, Entry>,
    /// Which of the scalars of a `Tiling` is the number of blocks.
    blocks: usize,
    arguments: Vec<Argument>,
    only_pads: bool,
}

impl GemmProgram {
    /// For the plan's own chip.
    pub fn compile(plan: &Plan, templates: &Templates) -> Result<Self> {
        let compiled = Self::lower(plan, &emit::render_build(plan, templates)?);
        emit::print::forget_spans();
        compiled
    }

    fn lower<'m>(plan: &Plan, module: &'m Module) -> Result<Self> {
        let [tiling, kernel] =
            ["tiling", "kernel"].map(|part| format!("{}/{part}.rs", module.name));
        let file = |name, path, printed: &'m Printed| File {
            name,
            path,
            text: &printed.text,
            origins: &printed.origins,
        };
        let path = "catlass_runtime::kernel::gemm";
        let program = language::check(&[
            File { name: "the runtime", path, text: PRELUDE, origins: &Origins::new() },
            file(&tiling, "super::tiling", &module.tiling),
            file(&kernel, "super::kernel", &module.kernel),
        ])?;

        let (arguments, only_pads) =
            (arguments(&plan.config), emit::context::only_pads(&plan.config));
        let [problem, tiling, args] = [(RUNTIME, "Problem"), (TILING, "Tiling"), (KERNEL, "Args")]
            .map(|(module, name)| public_struct(&program, module, name));
        let (problem, tiling, args) = (problem?, tiling?, args?);
        let blocks = interface(&program, &arguments, &tiling, &args)?;

        let export = |module, name: &str, parameters: &[&Type], result: &Type| {
            public_function(&program, module, name, parameters, result)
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

        let (code, entries) = interpreter::lower(&program, &functions)?;
        let entries = functions.iter().map(|function| function.name.clone()).zip(entries).collect();
        Ok(Self { code, entries, blocks, arguments, only_pads })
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
        binding::set_places(&mut launch, self.code.places.clone());
        launch.on_cube(self.core_program("cube", &args));
        let is_idle = self.only_pads
            && self.call_on_host(&self.entries["repacks"], &args, &mut registers)?
                == [Value::Bool(false)];
        if self.entries.contains_key("vector") && !is_idle {
            launch.on_vector(self.core_program("vector", &args));
        }
        Ok(launch)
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
                self.code.places[stop.place as usize], stop.message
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

fn missing<T>(program: &Program, module: usize, what: &str) -> Result<T> {
    let place = program.modules[module].name.clone();
    Err(Error::Template { place, problem: format!("a kernel needs {what}") })
}

fn public_struct(program: &Program, module: usize, name: &str) -> Result<Type> {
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

fn public_function<'p>(
    program: &'p Program,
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
    program.refuse(function.site, format!("a kernel needs {}", wanted()))
}

/// Checks the fields that the host fills in and reads. Gives the place of `blocks` in a `Tiling`.
fn interface(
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
