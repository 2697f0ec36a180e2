//! Registers the operator libraries. No other module names them.

use std::sync::LazyLock;

use catlass_runtime::Registry;
use catlass_runtime::boost_comm::Context;

/// The registry and the shared state of the whole process.
pub(crate) static CONTEXT: LazyLock<Context> = LazyLock::new(|| {
    let mut registry = Registry::new();
    let libraries = [
        catlass_kernels::register_all,
        catlass_ops_math::register_all,
        catlass_ops_nn::register_all,
        catlass_ops_transformer::register_all,
    ];
    for register_all in libraries {
        register_all(&mut registry).expect("the conformance tests register these together");
    }
    Context::new(&registry)
});
