//! A kernel defined by two plain functions.

use catlass_runtime::boost_comm::{Kernel, Operands, Request, Signature, Tiling};
use catlass_runtime::{DType, Result, Soc, TensorDesc};

type Tile = fn(&Request, &Operands, &mut Tiling) -> Result<()>;

/// The priority of the shipped libraries: below generated kernels, and above the default for third
/// parties.
pub const SHIPPED: i32 = 50;

/// A [`Kernel`] made of a support check and a tiling function. It also rejects any request for
/// which the tiling function fails.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Op {
    name: &'static str,
    signature: Signature,
    check: fn(&Request) -> Result<(), String>,
    tile: Tile,
    priority: i32,
    fuses: bool,
    delegates: bool,
    is_fallback: bool,
}

impl Op {
    /// Creates a kernel that accepts requests whose tensors are all [`floats`].
    pub const fn new(
        name: &'static str,
        signature: Signature,
        tile: fn(&Request, &Operands, &mut Tiling) -> Result<()>,
    ) -> Self {
        let check = |request: &Request| floats(&request.soc, request.tensors());
        Self {
            name,
            signature,
            check,
            tile,
            priority: 10,
            fuses: false,
            delegates: false,
            is_fallback: false,
        }
    }

    /// Replaces the support check.
    pub const fn checking(self, check: fn(&Request) -> Result<(), String>) -> Self {
        Self { check, ..self }
    }

    /// Sets the [priority](Kernel::priority). The default is that of a third-party kernel.
    pub const fn with_priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Declares that the kernel [applies epilogues](Kernel::fuses) itself.
    pub const fn fusing(self) -> Self {
        Self { fuses: true, ..self }
    }

    /// Declares that the tiling function calls other operators through the
    /// [registry](Tiling::registry). It is then not run as part of the support check.
    pub const fn delegating(self) -> Self {
        Self { delegates: true, ..self }
    }

    /// Marks the kernel as a [fallback](Kernel::is_fallback).
    pub const fn fallback(self) -> Self {
        Self { is_fallback: true, ..self }
    }
}

impl Kernel for Op {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> Signature {
        self.signature
    }

    fn supports(&self, request: &Request) -> Result<(), String> {
        (self.check)(request)?;
        if self.delegates { Ok(()) } else { Tiling::attempt(self, request) }
    }

    fn tile(&self, request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
        (self.tile)(request, operands, tiling)
    }

    fn priority(&self) -> i32 {
        self.priority
    }

    fn fuses(&self) -> bool {
        self.fuses
    }

    fn is_fallback(&self) -> bool {
        self.is_fallback
    }
}

/// Checks that every tensor is f32, f16 or bf16, and that the chip's vector unit supports its type.
pub fn floats<'a>(
    soc: &Soc,
    tensors: impl IntoIterator<Item = &'a TensorDesc>,
) -> Result<(), String> {
    tensors.into_iter().try_for_each(|desc| match desc.dtype() {
        dtype @ (DType::F32 | DType::F16 | DType::Bf16) => {
            let has = soc.vector_reads(dtype) && soc.vector_writes(dtype);
            has.then_some(()).ok_or_else(|| format!("{} has no {dtype}", soc.name()))
        }
        _ => Err(format!("it takes f32, f16 or bf16, not {desc}")),
    })
}
