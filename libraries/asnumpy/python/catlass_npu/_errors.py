"""The two exceptions that Python lacks. Each is also the ordinary one that a caller would catch."""


class NoKernelError(TypeError, ValueError):
    """No kernel serves these types or sizes. The message has each kernel's reason."""

    __module__ = "catlass_npu"


class RecipeError(ValueError):
    """A recipe is rejected. The message has the diagnostics, as `catlass-gen check` prints them."""

    __module__ = "catlass_npu"
