//! Kernels that only describe themselves.

use catlass_runtime::boost_comm::*;
use catlass_runtime::kernel::Launch;
use catlass_runtime::kernel::gemm::MATMUL;
use catlass_runtime::{DType, Result, Soc, TensorDesc};

#[derive(Clone, Copy, Debug)]
pub struct Described {
    pub library: &'static str,
    pub version: &'static str,
    pub name: &'static str,
    pub priority: i32,
    pub preference: Preference,
    pub estimate_us: f64,
    pub refuses: bool,
    pub most_m: usize,
    pub signature: Signature,
}

pub const PLAIN: Described = Described {
    library: "ours",
    version: "1.0.0",
    name: "plain",
    priority: 50,
    preference: Preference::Indifferent,
    estimate_us: 10.0,
    refuses: false,
    most_m: usize::MAX,
    signature: MATMUL,
};

impl Kernel for Described {
    fn name(&self) -> &str {
        self.name
    }
    fn signature(&self) -> Signature {
        self.signature
    }
    fn supports(&self, request: &Request) -> Result<(), String> {
        if self.refuses || request.output.shape()[0] > self.most_m {
            Err("it refuses".into())
        } else {
            Ok(())
        }
    }
    fn estimate_us(&self, _: &Request) -> f64 {
        self.estimate_us
    }
    fn tile(&self, _: &Request, _: &Operands, tiling: &mut Tiling) -> Result<()> {
        let name = self.name;
        tiling.launch(&[], move |_| Ok(Launch::new(name, 1)));
        Ok(())
    }
    fn preference(&self, _: &Request) -> Preference {
        self.preference
    }
    fn priority(&self) -> i32 {
        self.priority
    }
}

pub fn library(kernel: Described) -> Library {
    Library::new(kernel.library, kernel.version).unwrap().with(kernel)
}

pub fn registry(kernels: &[Described]) -> Registry {
    let registry = Registry::new();
    kernels.iter().for_each(|&kernel| registry.register_op_library(library(kernel)).unwrap());
    registry
}

pub fn request(m: usize) -> Request {
    let inputs = [[m, 8], [8, 8]].map(|shape| TensorDesc::new(DType::F16, shape));
    Request::new(&MATMUL, &Soc::named("910B2").unwrap(), inputs.into(), Options::new()).unwrap()
}
