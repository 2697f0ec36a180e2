//! The check that generated code and this runtime belong together.

/// Stops the build of a crate that was generated for another interface than this runtime has.
///
/// Generated code calls this with the `GENERATED_INTERFACE` that its generator had.
///
/// ```
/// catlass_runtime::require_interface!(2);
/// ```
///
/// ```compile_fail
/// catlass_runtime::require_interface!(0);
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! require_interface {
    ($generated:literal) => {
        const _: () = assert!(
            $generated == $crate::GENERATED_INTERFACE,
            "these kernels were generated for another version of catlass-runtime; \
             run `catlass-gen generate` with the catlass-gen of this runtime's version"
        );
    };
}
