//! Does for an interpreted GEMM what the generated `register` module does for a compiled one.

use std::sync::Arc;

use catlass_runtime::DType;
use catlass_runtime::kernel::binding::{self, Value, Word};
use catlass_runtime::kernel::gemm::{Binder, Problem};
use catlass_runtime::kernel::{Core, Launch};

use super::code::{Entry, Program};
use super::items::{File, lower};
use super::machine::Machine;
use super::types::{Place, Struct, Type};
use crate::emit::{Module, forget_spans};
use crate::{Error, Result};

/// The runtime's `Problem`, as far as tiling can see it.
const PRELUDE: &str =
    "#[derive(Copy)] struct Problem { m: usize, n: usize, k: usize, cores: usize }";

pub(crate) struct GemmProgram {
    program: Program,
    plan: Entry,
    /// Where `plan` leaves the number of blocks.
    blocks: Place,
    args: Arc<Struct>,
    cube: Entry,
    vector: Option<Entry>,
    workspace_shape: Option<Entry>,
}

impl GemmProgram {
    pub fn compile(module: &Module) -> Result<Self> {
        let compiled = Self::lower(module);
        forget_spans();
        compiled
    }

    fn lower(module: &Module) -> Result<Self> {
        let [tiling, kernel] =
            ["tiling", "kernel"].map(|part| format!("{}/{part}.rs", module.name));
        let sources = [("prelude", PRELUDE), (&tiling, &module.tiling), (&kernel, &module.kernel)];
        let parse = |&(name, text): &(&str, &str)| {
            syn::parse_file(text).map_err(|error| Error::Template {
                place: name.to_owned(),
                problem: error.to_string(),
            })
        };
        let parsed = sources.iter().map(parse).collect::<Result<Vec<_>>>()?;
        let origins = Default::default();
        let files: Vec<File> = sources
            .iter()
            .zip(&parsed)
            .map(|(&(name, _), syntax)| File { name, syntax, origins: &origins })
            .collect();
        let (program, mut entries) = lower(&files, &["plan", "cube", "vector", "workspace_shape"])?;

        let missing = |what: &str| Error::Template {
            place: kernel.clone(),
            problem: format!("a kernel needs {what}"),
        };
        let mut entry = |name: &str, parameters: &str, result: &str| {
            let Some(entry) = entries.remove(name) else { return Ok(None) };
            let found =
                catlass_runtime::text::list(entry.parameters.iter().map(|parameter| &parameter.ty));
            if found == parameters && entry.result.ty.to_string() == result {
                return Ok(Some(entry));
            }
            Err(missing(&format!("`{name}` to be `fn({parameters}) -> {result}`")))
        };
        let plan = entry("plan", "Problem", "Tiling")?.ok_or_else(|| missing("`plan`"))?;
        let cube = entry("cube", "&mut Core, Args", "()")?.ok_or_else(|| missing("`cube`"))?;
        let vector = entry("vector", "&mut Core, Args", "()")?;
        let workspace_shape = entry("workspace_shape", "Tiling", "[usize; 2]")?;
        let blocks = plan.result.field("blocks").filter(|blocks| blocks.ty == Type::USIZE);
        let blocks = blocks.ok_or_else(|| missing("`blocks: usize` in `Tiling`"))?;
        let Type::Struct(args) = cube.parameters[1].ty.clone() else {
            return Err(missing("`Args`"));
        };
        Ok(Self { program, plan, blocks, args, cube, vector, workspace_shape })
    }

    pub fn prepare(self: &Arc<Self>, mut call: Binder) -> catlass_runtime::Result<Launch> {
        let Problem { m, n, k, cores, .. } = call.problem();
        let mut registers = self.program.registers.clone();
        let tiling =
            self.call_on_host(&self.plan, &[m, n, k, cores].map(Value::Usize), &mut registers)?;
        let blocks = usize::unwrap(&registers[self.blocks.register as usize]);

        let mut args = Vec::new();
        for (name, ty) in &self.args.fields {
            match (name.as_str(), ty, &self.workspace_shape) {
                ("workspace", Type::Word("Global"), Some(shape)) => {
                    let shape = self.call_on_host(shape, &tiling, &mut registers)?;
                    args.push(
                        call.workspace(
                            DType::F32,
                            usize::unwrap(&shape[0]),
                            usize::unwrap(&shape[1]),
                        )?
                        .wrap(),
                    );
                }
                (_, Type::Word("Global"), _) => args.push(call.tensor(name)?.wrap()),
                (_, Type::Word("f32"), _) => args.push(call.scalar(name)?.wrap()),
                _ if *ty == self.plan.result.ty => args.extend(&tiling),
                _ => {
                    return Err(catlass_runtime::Error::Invalid(format!(
                        "the host cannot fill `{name}: {ty}`"
                    )));
                }
            }
        }

        let mut launch = call.finish(blocks);
        binding::set_places(&mut launch, self.program.places.clone());
        launch.on_cube(self.core_program(&self.cube, &args));
        if let Some(vector) = &self.vector {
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
