//! The check that generated code and this runtime belong together.

/// Stops the build of a crate that was generated for another interface than this runtime has.
///
/// Generated code calls this with the interface that its generator knew. Raise the number here and
/// in the generator whenever code that was generated earlier would no longer build or would compute
/// something else.
///
/// ```
/// catlass_runtime::require_interface!(1);
/// ```
///
/// ```compile_fail
/// catlass_runtime::require_interface!(0);
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! require_interface {
    (1) => {};
    ($other:tt) => {
        compile_error!(
            "these kernels were generated for another version of catlass-runtime; \
             run `catlass-gen generate` with the catlass-gen of this runtime's version"
        );
    };
}
