//! The library's one error type.

/// The result of setting up or executing a graph.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a graph cannot be set up or executed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The graph is malformed, or was given the wrong inputs.
    #[error("graph `{graph}`: {problem}")]
    #[non_exhaustive]
    Graph {
        /// The graph's name.
        graph: String,
        /// What is wrong.
        problem: String,
    },

    /// A node's operator rejected its arguments, or no kernel supports them.
    #[error("node `{node}`: {cause}")]
    #[non_exhaustive]
    Node {
        /// The node's name, prefixed with the names of the graphs it is nested in.
        node: String,
        /// The error that the runtime reported.
        cause: catlass_runtime::Error,
    },

    /// Any other error from the runtime.
    #[error(transparent)]
    Runtime(#[from] catlass_runtime::Error),
}

impl Error {
    /// Returns a closure for `map_err` that attributes a runtime error to `node`.
    pub(crate) fn at(node: &str) -> impl FnOnce(catlass_runtime::Error) -> Self {
        move |cause| Self::Node { node: node.to_owned(), cause }
    }

    pub(crate) fn of(graph: &str, problem: impl Into<String>) -> Self {
        Self::Graph { graph: graph.to_owned(), problem: problem.into() }
    }
}
