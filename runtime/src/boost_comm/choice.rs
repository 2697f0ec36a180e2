//! The kernel that the router has chosen for a request.

use std::fmt;
use std::sync::Arc;

use super::Descriptor;

/// The kernel that the router chose for a request, and any separate epilogue kernel. Cloning it is
/// cheap.
#[derive(Clone, Debug)]
pub struct Choice {
    pub(super) kernel: Arc<Descriptor>,
    pub(super) epilogue: Option<Arc<Descriptor>>,
    pub(super) is_fallback: bool,
}

impl Choice {
    /// The operator's kernel.
    pub fn kernel(&self) -> &Descriptor {
        &self.kernel
    }

    /// The kernel that applies the epilogue afterwards, if that is not fused.
    pub fn unfused_epilogue(&self) -> Option<&Descriptor> {
        self.epilogue.as_deref()
    }

    /// Whether the kernel is a fallback, or no kernel fuses an epilogue that was to be fused.
    pub fn is_fallback(&self) -> bool {
        self.is_fallback
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.kernel.fmt(f)?;
        self.epilogue.iter().try_for_each(|epilogue| write!(f, " then {epilogue}"))
    }
}
