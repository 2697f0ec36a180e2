//! Generated code that the tests need the compiler's verdict on. As a workspace member it shares
//! the workspace's build of the runtime.

/// The kernels of the recipes in `tests/format1`.
pub mod stored {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

/// About a hundred random kernels. Any accepted recipe must compile without a warning from clippy.
#[cfg(clippy)]
pub mod random {
    include!(concat!(env!("OUT_DIR"), "/random.rs"));
}
