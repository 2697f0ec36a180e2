//! boost-comm: the middleware between operator libraries and frameworks.
//!
//! A library registers its kernels once, and a framework asks for an operator once, naming no
//! library. The router drops the kernels that cannot serve the request, ranks the rest, and can say
//! why. Nothing here knows any operator's arithmetic or any library's name.
//!
//! | To | Use |
//! |---|---|
//! | Supply kernels | [`Kernel`], [`Library`], [`Registry::register`] |
//! | Call an operator | [`Registry::get_operation`], [`Operation::call`] |
//! | Learn why a kernel was chosen | [`Operation::explain`], [`Registry::route`] |

mod operation;
mod options;
mod registry;
mod request;
mod router;

pub use operation::{Fused, Operation};
pub use options::{Options, Setting};
pub use registry::{Kernel, Library, Preference, Registry, Signature};
pub use request::{Call, Request};
pub use router::{Candidate, Route, Selection};
