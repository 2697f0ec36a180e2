//! Does for an interpreted GEMM what the generated `register` module does for a compiled one.

use std::collections::HashMap;
use std::sync::Arc;

use catlass_runtime::kernel::binding::{self, Value, Word};
use catlass_runtime::kernel::gemm::{Binder, Problem};
use catlass_runtime::kernel::{Core, Launch};

use super::code::{Entry, Program};
use super::items::{File, lower};
use super::machine::Machine;
use super::types::{Place, Type};
use crate::check::Plan;
use crate::emit::arguments::{Argument, Binding, arguments};
use crate::emit::origin::Origins;
use crate::emit::{self, Module, Templates};
use crate::{Error, Result};

/// The runtime's `Problem`.
const PRELUDE: &str = "#[derive(Copy)] struct Problem {
    m: usize, n: usize, k: usize, matrices: usize, cores: usize, groups: Indices, window: Window,
}";

pub(crate) struct GemmProgram {
    program: Program,
    /// The functions that the host calls or launches.
    entries: HashMap<String, Entry>,
    /// Where `plan` leaves the number of blocks.
    blocks: Place,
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

    fn lower(plan: &Plan, module: &Module) -> Result<Self> {
        let [tiling, kernel] =
            ["tiling", "kernel"].map(|part| format!("{}/{part}.rs", module.name));
        let sources = [
            ("prelude", PRELUDE, &Origins::new()),
            (&tiling, &module.tiling.text, &module.tiling.origins),
            (&kernel, &module.kernel.text, &module.kernel.origins),
        ];
        let parse = |&(name, text, _): &(&str, &str, _)| {
            syn::parse_file(text).map_err(|error| Error::Template {
                place: name.to_owned(),
                problem: error.to_string(),
            })
        };
        let parsed = sources.iter().map(parse).collect::<Result<Vec<_>>>()?;
        let files: Vec<File> = sources
            .iter()
            .zip(&parsed)
            .map(|(&(name, _, origins), syntax)| File { name, syntax, origins })
            .collect();

        let (arguments, only_pads) =
            (arguments(&plan.config), emit::context::only_pads(&plan.config));
        let workspaces =
            arguments.iter().filter(|argument| matches!(argument.binding, Binding::Workspace(_)));
        let mut wanted = vec![
            ("plan".to_owned(), "fn(Problem) -> Tiling"),
            ("cube".to_owned(), "fn(&mut Core, Args) -> ()"),
        ];
        wanted.extend(
            workspaces
                .map(|argument| (format!("{}_shape", argument.name), "fn(Tiling) -> [usize; 2]")),
        );
        wanted.extend(only_pads.then(|| ("repacks".to_owned(), "fn(Args) -> bool")));
        wanted.extend(
            emit::context::has_vector_cores(plan)
                .then(|| ("vector".to_owned(), "fn(&mut Core, Args) -> ()")),
        );
        let (program, entries) =
            lower(&files, &wanted.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>())?;

        let missing = |what: String| Error::Template {
            place: kernel.clone(),
            problem: format!("a kernel needs {what}"),
        };
        for (name, signature) in &wanted {
            let found = entries.get(name).map(|Entry { parameters, result, .. }| {
                format!(
                    "fn({}) -> {}",
                    catlass_runtime::text::list(parameters.iter().map(|parameter| &parameter.ty)),
                    result.ty
                )
            });
            if found.as_deref() != Some(signature) {
                return Err(missing(format!("`{name}` to be `{signature}`")));
            }
        }
        let fields = arguments.iter().map(|argument| {
            (
                argument.name.clone(),
                if matches!(argument.binding, Binding::Scalar(_)) {
                    Type::F32
                } else {
                    Type::Word("Global")
                },
            )
        });
        let fields: Vec<_> =
            fields.chain([("tiling".to_owned(), entries["plan"].result.ty.clone())]).collect();
        if !matches!(&entries["cube"].parameters[1].ty, Type::Struct(args) if args.fields == fields)
        {
            return Err(missing("`Args` as the generator defines it".into()));
        }
        let blocks =
            entries["plan"].result.field("blocks").filter(|blocks| blocks.ty == Type::USIZE);
        let blocks = blocks.ok_or_else(|| missing("`blocks: usize` in `Tiling`".into()))?;
        let entries = entries
            .into_iter()
            .filter(|(name, _)| wanted.iter().any(|(known, _)| known == name))
            .collect();
        Ok(Self { program, entries, blocks, arguments, only_pads })
    }

    pub fn prepare(self: &Arc<Self>, mut call: Binder) -> catlass_runtime::Result<Launch> {
        let Problem { m, n, k, matrices, cores, groups, window, .. } = call.problem();
        let problem =
            [&[m, n, k, matrices, cores].map(Value::Usize)[..], &[groups.wrap(), window.wrap()]]
                .concat();
        let mut registers = self.program.registers.clone();
        let tiling = self.call_on_host(&self.entries["plan"], &problem, &mut registers)?;
        let blocks = usize::unwrap(&registers[self.blocks.register as usize]);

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
        binding::set_places(&mut launch, self.program.places.clone());
        launch.on_cube(self.core_program(&self.entries["cube"], &args));
        let is_idle = self.only_pads
            && self.call_on_host(&self.entries["repacks"], &args, &mut registers)?
                == [Value::Bool(false)];
        if let Some(vector) = self.entries.get("vector").filter(|_| !is_idle) {
            launch.on_vector(self.core_program(vector, &args));
        }
        Ok(launch)
    }

    fn call_on_host(
        &self,
        entry: &Entry,
        argument: &[Value],
        registers: &mut [Value],
    ) -> catlass_runtime::Result<Vec<Value>> {
        registers[entry.parameters[0].registers()].copy_from_slice(argument);
        Machine::new(&self.program, registers, None).call(entry.function).map_err(|stop| {
            catlass_runtime::Error::Invalid(format!(
                "{}: {}",
                self.program.places[stop.place as usize], stop.message
            ))
        })?;
        Ok(registers[entry.result.registers()].to_vec())
    }

    fn core_program(self: &Arc<Self>, entry: &Entry, args: &[Value]) -> impl Fn(&mut Core) + use<> {
        let (this, function) = (self.clone(), entry.function);
        let mut initial = self.program.registers.clone();
        initial[entry.parameters[1].registers()].copy_from_slice(args);
        move |core| {
            if let Err(stop) =
                Machine::new(&this.program, &mut initial.clone(), Some(core)).call(function)
            {
                binding::abort(core, stop.place, stop.message);
            }
        }
    }
}
