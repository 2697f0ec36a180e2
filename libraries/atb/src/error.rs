//! The library's one error type.

/// The result of a call on a graph.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a graph cannot be set up or executed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The graph as a whole is malformed, or is given the wrong inputs.
    #[error("graph `{graph}`: {problem}")]
    #[non_exhaustive]
    Graph {
        /// The graph's name.
        graph: String,
        /// What is wrong.
        problem: String,
    },

    /// One node's operator has refused, or no kernel serves it.
    #[error("node `{node}`: {cause}")]
    #[non_exhaustive]
    Node {
        /// The node's name, after those of the graphs that it is nested in.
        node: String,
        /// The runtime's reason.
        cause: catlass_runtime::Error,
    },

    /// Any other error from the runtime.
    #[error(transparent)]
    Runtime(#[from] catlass_runtime::Error),
}

impl Error {
    /// For `map_err`.
    pub(crate) fn at(node: &str) -> impl FnOnce(catlass_runtime::Error) -> Self {
        move |cause| Self::Node { node: node.to_owned(), cause }
    }

    pub(crate) fn of(graph: &str, problem: impl Into<String>) -> Self {
        Self::Graph { graph: graph.to_owned(), problem: problem.into() }
    }
}
