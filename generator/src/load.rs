//! Recipes as kernels, at once and with no compiler.

use std::path::Path;
use std::sync::Arc;

use catlass_runtime::Registry;
use catlass_runtime::boost_comm::{self, Kernel};
use catlass_runtime::kernel::gemm::{Gemm, Ranges, Spec};

use crate::Result;
use crate::check::{self, Plan};
use crate::emit::Templates;
use crate::emit::spec::{OptionValue, Setting, settings};
use crate::interpret::GemmProgram;
use crate::recipe::Registration;

/// Checks a recipe, or a folder of them, and prepares their kernels for the interpreter. They
/// issue the very instructions that the generated code would.
///
/// ```
/// use catlass_runtime::{Device, Registry};
///
/// let mut registry = Registry::new();
/// catlass_gen::load("recipes")?.register(&mut registry)?;
///
/// let mut npu = Device::new("Ascend910B2")?;
/// let a = npu.upload(&[1.0_f32, 2.0], [1, 2])?;
/// let b = npu.upload(&[3.0_f32, 4.0], [2, 1])?;
/// let c = registry.get_operation("MatMul")?.call(&mut npu, &[&a, &b])?;
/// assert_eq!(npu.download::<f32>(&c)?, [11.0]);
/// # Ok::<(), catlass_gen::Error>(())
/// ```
pub fn load(path: impl AsRef<Path>) -> Result<Loaded> {
    let templates = Templates::new(None)?;
    let mut recipes = crate::recipes::read(&[path.as_ref().to_owned()], None, &templates)?;
    Loaded::from_plans(&check::plans(&mut recipes)?, &templates)
}

/// Interpreted kernels, one for each recipe.
#[derive(Clone, Debug)]
pub struct Loaded(pub(crate) Vec<(Registration, Gemm)>);

impl Loaded {
    pub(crate) fn from_plans(plans: &[Plan], templates: &Templates) -> Result<Self> {
        let entry =
            |plan: &Plan| Ok((plan.config.recipe.registration.clone(), kernel(plan, templates)?));
        plans.iter().map(entry).collect::<Result<_>>().map(Self)
    }

    /// Adds all of them to a registry, or on an error none. Each replaces any kernel of its name
    /// that its library already has there, so register compiled kernels first.
    pub fn register(&self, registry: &mut Registry) -> Result<()> {
        let all = Registry::new();
        for kernels in
            self.0.chunk_by(|(a, _), (b, _)| (&a.library, &a.version) == (&b.library, &b.version))
        {
            let Registration { library, version, .. } = &kernels[0].0;
            all.register_op_library_variants(
                library,
                version,
                kernels.iter().map(|(_, gemm)| gemm.clone()),
            )?;
        }
        Ok(registry.shadow(&all)?)
    }

    /// The kernel of the recipe with this name, to call without the router.
    pub fn get(&self, name: &str) -> Option<&Gemm> {
        self.iter().find(|gemm| gemm.name() == name)
    }

    /// The kernels, in the order of their files.
    pub fn iter(&self) -> impl Iterator<Item = &Gemm> {
        self.0.iter().map(|(_, gemm)| gemm)
    }
}

pub(crate) fn kernel(plan: &Plan, templates: &Templates) -> Result<Gemm> {
    let build = |plan: &Plan| Ok(gemm(plan, GemmProgram::compile(plan, templates)?));
    plan.builds()
        .into_iter()
        .skip(1)
        .try_fold(build(plan)?, |gemm, other| build(other).map(|other| gemm.or(other)))
}

pub(crate) fn gemm(plan: &Plan, program: GemmProgram) -> Gemm {
    let program = Arc::new(program);
    Gemm::new(spec(plan), move |call| program.prepare(call))
}

impl From<OptionValue> for boost_comm::Setting {
    fn from(value: OptionValue) -> Self {
        match value {
            OptionValue::Yes => true.into(),
            OptionValue::Size(size) => size.into(),
            OptionValue::Block(block) => block.into(),
            OptionValue::Word(word) => word.into(),
        }
    }
}

pub(crate) fn spec(plan: &Plan) -> Spec {
    let recipe = &plan.config.recipe;
    let bare = Spec::new(&recipe.name, recipe.soc.architecture());
    settings(plan).into_iter().fold(bare, with_setting)
}

pub(crate) fn with_setting(spec: Spec, setting: Setting) -> Spec {
    match setting {
        Setting::Operand(index, dtype, order) => {
            [Spec::a, Spec::b, Spec::c][index](spec, dtype, order)
        }
        Setting::Tiles(l1, l0) => spec.tiles(l1, l0),
        Setting::Stages(l1, l0) => spec.stages(l1, l0),
        Setting::Step(step) => spec.step(step),
        Setting::Input(name, dtype, extent) => spec.input(&name, dtype, extent),
        Setting::ChannelGroups([channels, filters]) => spec.channel_groups(channels, filters),
        Setting::Heads([head, value_head]) => spec.heads(head, value_head),
        Setting::Page(keys) => spec.page(keys),
        Setting::General => spec.general(),
        Setting::Halved(name) => spec.halved(&name),
        Setting::GroupInput(name, dtype) => spec.group_input(name, dtype),
        Setting::Operator(operator) => spec.operator(operator),
        Setting::Option(name, value) => spec.option(name, value),
        Setting::WidensTo(dtype) => spec.widens_to(dtype),
        Setting::MostK(k) => spec.most_k(k),
        Setting::ADepth(depth) => spec.a_depth(depth),
        Setting::SplitsStatically => spec.splits_statically(),
        Setting::SplitsK => spec.splits_k(),
        Setting::StreamsK => spec.streams_k(),
        Setting::SplitsTail => spec.splits_tail(),
        Setting::ShufflesK => spec.shuffles_k(),
        Setting::Pads => spec.pads(),
        Setting::Needs(space, bytes) => spec.needs(space, bytes),
        Setting::Priority(priority) => spec.priority(priority),
        Setting::Prefer(ranges) => {
            let [m, n, k] = ranges.map(|range| range.unwrap_or(0..=usize::MAX));
            spec.prefer(Ranges::ANY.m(m).n(n).k(k))
        }
    }
}
