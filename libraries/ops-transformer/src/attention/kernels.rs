//! The generated attention kernels. Each takes heads up to some width, and its tiles suit that width.

use std::sync::LazyLock;

use catlass_runtime::kernel::gemm::{AttentionProblem, Gemm};
use catlass_runtime::{DType, Operator};

pub(super) struct Build {
    pub gemm: Gemm,
    /// The keys in a step, which its recipe states for every chip.
    pub step: usize,
    dtype: DType,
    /// Its widest heads, of q and of v.
    widths: [usize; 2],
}

macro_rules! builds {
    ($($dtype:ident: $($module:ident),*;)*) => {
        vec![$($({
            use crate::kernels::$module::{kernel, register, tiling};
            Build {
                gemm: register::gemm().named(Operator::Attention.name()),
                step: tiling::STEP_KEYS,
                dtype: DType::$dtype,
                widths: [kernel::HEAD, kernel::VALUE_HEAD],
            }
        }),*),*]
    };
}

static BUILDS: LazyLock<Vec<Build>> = LazyLock::new(|| {
    builds! {
        F16: attention_narrow_f16, attention_medium_f16, attention_latent_f16, attention_widest_f16;
        Bf16: attention_narrow_bf16, attention_medium_bf16, attention_latent_bf16, attention_widest_bf16;
        F32: attention_narrow_f32, attention_medium_f32, attention_latent_f32, attention_widest_f32;
    }
});

/// The kernels that have room for a problem's heads, the fastest first.
pub(super) fn for_heads(
    dtype: DType,
    problem: AttentionProblem,
) -> impl Iterator<Item = &'static Build> {
    BUILDS.iter().filter(move |it| {
        it.dtype == dtype && problem.head <= it.widths[0] && problem.value_head <= it.widths[1]
    })
}
