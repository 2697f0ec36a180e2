//! Does for an interpreted GEMM what the generated `register` module does for a compiled one.

mod interface;
#[cfg(feature = "tools")]
pub(crate) mod outline;
mod places;
mod typed;

use std::collections::HashMap;
use std::sync::Arc;

use catlass_language::interpreter::{self, Code, Entry, Machine};
use catlass_runtime::kernel::binding::{self, Value, Word};
use catlass_runtime::kernel::gemm::{AttentionProblem, Binder, Problem};
use catlass_runtime::kernel::isa::Purpose;
use catlass_runtime::kernel::{Core, Launch};

use self::places::Places;
pub(crate) use self::typed::{Typed, with_typed};
use crate::Result;
use crate::check::Plan;
use crate::emit::Templates;
use crate::emit::arguments::{Argument, Binding};

const RUNTIME_NAME: &str = "the runtime";

/// The indices of the program's modules.
pub(crate) const RUNTIME: usize = 0;
const TILING: usize = 1;
pub(crate) const KERNEL: usize = 2;

pub(crate) struct GemmProgram {
    lowered: Arc<Lowered>,
    /// The registers before anything runs.
    registers: Vec<Value>,
    /// The constants that hazards are reported by.
    names: Vec<(String, Value)>,
}

/// What kernels that differ only in their sizes share.
struct Lowered {
    code: Code,
    places: Places,
    /// The functions that the host calls or launches.
    entries: HashMap<String, Entry>,
    /// The offset of `blocks` among the scalars of a `Tiling`.
    blocks: usize,
    arguments: Vec<Argument>,
    is_attention: bool,
}

impl GemmProgram {
    /// Prepares the kernel for the plan's own chip.
    pub fn compile(plan: &Plan, templates: &Templates) -> Result<Self> {
        with_typed(plan, templates, |typed| {
            let functions = Vec::from_iter(typed.entries());
            let (mut code, entries) = interpreter::lower(&typed.program, &functions)
                .map_err(|refusal| typed.error(refusal))?;
            let entries =
                functions.iter().map(|function| function.name.clone()).zip(entries).collect();
            let Typed { places, blocks, arguments, names, .. } = typed;
            let registers = std::mem::take(&mut code.registers);
            let is_attention = plan.config.recipe.op.attention().is_some();
            let lowered =
                Arc::new(Lowered { code, places, entries, blocks, arguments, is_attention });
            Ok(Self { lowered, registers, names })
        })
    }

    /// The kernel with the same [outline](outline) and these constants. Its hazards name this kernel's files.
    #[cfg(feature = "tools")]
    pub fn resized(&self, constants: &[(String, Value)]) -> Self {
        let (mut registers, mut names) = (self.registers.clone(), self.names.clone());
        for (name, value) in constants {
            if let Some(&register) = self.lowered.code.constants.get(name) {
                registers[register] = *value;
            }
            names.iter_mut().filter(|(known, _)| known == name).for_each(|named| named.1 = *value);
        }
        Self { lowered: self.lowered.clone(), registers, names }
    }

    pub fn prepare(self: &Arc<Self>, mut call: Binder) -> catlass_runtime::Result<Launch> {
        let problem = match self.lowered.is_attention {
            true => attention_values(call.attention()?),
            false => product_values(call.problem()),
        };
        let mut registers = self.registers.clone();
        let tiling = self.call_on_host(&self.lowered.entries["plan"], &problem, &mut registers)?;
        let blocks = usize::unwrap(&tiling[self.lowered.blocks]);

        let mut args: Vec<Value> = Vec::new();
        for Argument { name, binding, .. } in &self.lowered.arguments {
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
                        &self.lowered.entries[&format!("{name}_shape")],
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
        let is_idle = self.lowered.entries.contains_key("repacks")
            && self.call_on_host(&self.lowered.entries["repacks"], &args, &mut registers)?
                == [Value::Bool(false)];
        if self.lowered.entries.contains_key("vector") && !is_idle {
            launch.on_vector(self.core_program("vector", &args));
        }
        Ok(launch)
    }

    fn place(&self, index: u32, purpose: Purpose) -> String {
        self.lowered.places.of(self.lowered.code.sites[index as usize], purpose)
    }

    fn call_on_host(
        &self,
        entry: &Entry,
        argument: &[Value],
        registers: &mut [Value],
    ) -> catlass_runtime::Result<Vec<Value>> {
        registers[entry.parameters[0].clone()].copy_from_slice(argument);
        Machine::new(&self.lowered.code, registers, None).call(entry).map_err(|stop| {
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
        let (this, mut initial) = (self.clone(), self.registers.clone());
        initial[self.lowered.entries[name].parameters[1].clone()].copy_from_slice(args);
        move |core| {
            let entry = &this.lowered.entries[name];
            if let Err(stop) =
                Machine::new(&this.lowered.code, &mut initial.clone(), Some(core)).call(entry)
            {
                binding::abort(core, stop.place, stop.message);
            }
        }
    }
}

/// The fields, in the order in which a kernel's text declares them.
fn product_values(Problem { m, n, k, matrices, cores, groups, window, .. }: Problem) -> Vec<Value> {
    [&[m, n, k, matrices, cores].map(Value::Usize)[..], &[groups.wrap(), window.wrap()]].concat()
}

fn attention_values(it: AttentionProblem) -> Vec<Value> {
    let sizes = [
        it.batch,
        it.heads,
        it.kv_heads,
        it.queries,
        it.keys,
        it.queries_end,
        it.head,
        it.value_head,
        it.pages,
        it.cores,
    ];
    [
        &sizes.map(Word::wrap)[..],
        &[it.scale, it.softcap].map(Word::wrap),
        &[it.is_causal, it.has_lengths, it.is_paged, it.has_taint].map(Word::wrap),
        &[it.lengths, it.table, it.tainted].map(Word::wrap),
    ]
    .concat()
}
