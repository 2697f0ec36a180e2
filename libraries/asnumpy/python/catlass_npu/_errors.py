"""The package's two exceptions. Each subclasses the built-in one that a caller would catch."""


class NoKernelError(TypeError, ValueError):
    """No kernel supports these types or sizes. The message gives each kernel's reason."""

    __module__ = "catlass_npu"


class RecipeError(ValueError):
    """A recipe was rejected. The message holds the diagnostics that `catlass-gen check` prints."""

    __module__ = "catlass_npu"
