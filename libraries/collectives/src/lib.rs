//! AllReduce, AllGather, ReduceScatter, Broadcast and AllToAll. Each algorithm is a kernel, so the router
//! picks one by the topology and the size, and can explain why.
//!
//! ```
//! use catlass_runtime::boost_comm::Topology;
//! use catlass_runtime::{Machine, Registry, Soc};
//!
//! let mut registry = Registry::new();
//! catlass_collectives::register_all(&mut registry)?;
//! let all_reduce = registry.get_operation("AllReduce")?;
//!
//! let mut machine = Machine::new(&Soc::named("Ascend910B2")?, &Topology::servers(3)?);
//! let mut sums = Vec::new();
//! for (rank, npu) in machine.devices_mut().iter_mut().enumerate() {
//!     let x = npu.upload(&[1.0, rank as f32], [2])?;
//!     sums.push(all_reduce.call(npu, &[&x])?);
//! }
//! machine.synchronize()?;
//! assert_eq!(machine.devices_mut()[2].download::<f32>(&sums[2])?, [3.0, 3.0]);
//! # Ok::<(), catlass_runtime::Error>(())
//! ```

mod algorithm;
mod collective;
mod cost;
mod steps;

use catlass_ops_base::{SHIPPED, is_row_major, read_as, write_as};
use catlass_runtime::boost_comm::{Kernel, Operands, Request, Signature, Tiling};
use catlass_runtime::{DType, Registry, Result, TensorDesc};

use crate::algorithm::Algorithm;
use crate::collective::Collective;

/// Registers this crate's kernels as the library `collectives`. On an error, none is registered.
pub fn register_all(registry: &mut Registry) -> Result<()> {
    let variants = Collective::ALL.into_iter().flat_map(|collective| {
        collective.algorithms().iter().map(move |&algorithm| Variant { collective, algorithm })
    });
    registry.register_op_library_variants("collectives", env!("CARGO_PKG_VERSION"), variants)
}

struct Variant {
    collective: Collective,
    algorithm: Algorithm,
}

impl Kernel for Variant {
    fn name(&self) -> &str {
        self.algorithm.name()
    }

    fn signature(&self) -> Signature {
        self.collective.signature()
    }

    fn priority(&self) -> i32 {
        SHIPPED
    }

    fn supports(&self, request: &Request) -> Result<(), String> {
        let (x, y) = (&request.inputs[0], &request.output);
        let adds = matches!(x.dtype(), DType::F32 | DType::F16 | DType::Bf16 | DType::I32);
        if x.dtype() != y.dtype() || !x.is_plain() || !y.is_plain() {
            return Err(format!(
                "it only copies whole bytes unchanged, so it cannot turn {x} into {y}"
            ));
        } else if self.collective.reduces() && !adds {
            return Err(format!("it adds f32, f16, bf16 or i32, not {}", x.dtype()));
        }
        self.collective.rounds(self.algorithm, request).map(drop)
    }

    fn estimate_us(&self, request: &Request) -> f64 {
        let rounds = self.collective.rounds(self.algorithm, request).unwrap_or_default();
        let part = request.inputs[0].dtype().bytes(self.collective.part_elements(request));
        cost::time_us(&rounds, part as f64, request)
    }

    fn tile(&self, request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
        let rounds = self.collective.rounds(self.algorithm, request);
        let rounds = rounds.map_err(catlass_runtime::Error::Invalid)?;
        let (x, y) = (&operands.inputs[0], &operands.output);
        let x = read_as(tiling, x, &[1, x.desc().elements()], is_row_major)?;
        let flat = TensorDesc::new(y.dtype(), [1, y.desc().elements()]);
        write_as(tiling, y, flat, is_row_major, |tiling, y| {
            steps::append(tiling, self.collective, request, &rounds, [y, &x])
        })
    }
}
