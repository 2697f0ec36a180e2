//! The operator libraries, as a framework meets them.

mod cases;
mod draw;
mod routing;
mod speed;
mod sweep;
mod unfused;
mod usage;

use catlass_runtime::Registry;

/// Every library, the shipped recipes too.
fn registry() -> Registry {
    let mut registry = Registry::new();
    let libraries = [
        catlass_kernels::register_all,
        catlass_ops_math::register_all,
        catlass_ops_nn::register_all,
        catlass_ops_transformer::register_all,
        custom_quant::register_all,
    ];
    libraries.iter().for_each(|register| register(&mut registry).unwrap());
    registry
}
