//! Graphs of registry operators. Build a graph, set it up once for the shapes of its inputs, and
//! execute it any number of times. Every node's kernel comes from the registry, so this crate
//! depends on no operator library.
//!
//! ```
//! use catlass_atb::{Graph, Settings};
//! use catlass_runtime::boost_comm::Context;
//! use catlass_runtime::{Device, Registry, f16};
//!
//! let (mut registry, mut npu) = (Registry::new(), Device::new("Ascend910B2")?);
//! catlass_kernels::register_all(&mut registry)?;
//! catlass_ops_math::register_all(&mut registry)?;
//! catlass_ops_nn::register_all(&mut registry)?;
//!
//! let mut graph = Graph::new("Linear");
//! let [x, w, bias] = graph.inputs(["x", "w", "bias"]);
//! let y = graph.node("product", "MatMul", &[x, w]);
//! let y = graph.bias("bias", y, bias);
//! let y = graph.node("relu", "ReLU", &[y]);
//! graph.output(y);
//!
//! let x = npu.upload(&[1.0, 2.0].map(f16::from_f32), [1, 2])?;
//! let w = npu.upload(&[3.0, -3.0, 4.0, -4.0].map(f16::from_f32), [2, 2])?;
//! let bias = npu.upload(&[0.5_f32, 0.5], [2])?;
//! let inputs = [&x, &w, &bias];
//! let descs = inputs.map(|input| input.desc().clone());
//! let runner = graph.setup(&Context::new(&registry), &mut npu, &descs, Settings::new())?;
//!
//! let run = runner.execute(&mut npu, &inputs)?;
//! assert_eq!(npu.download::<f16>(&run.outputs()[0])?, [11.5, 0.0].map(f16::from_f32));
//! assert_eq!(run.report().nodes[0].fused, ["bias", "relu"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod fuse;
mod graph;
mod memory;
mod op;
mod operator;
mod program;
mod report;
mod runner;
mod view;

pub use error::{Error, Result};
pub use graph::{Graph, Value};
pub use op::Op;
pub use report::{NodeReport, Report};
pub use runner::{Run, Runner, Settings};
pub use view::View;
