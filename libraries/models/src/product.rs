//! How a layer is quantised, and the kernel that multiplies it.

use catlass_base::space::MX_BLOCK;
use catlass_base::{DType, Soc, Step};

use super::{Architecture, Linear, Shard};

/// A quantised layer, as its checkpoint has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The type of the weights.
    pub weights: DType,
    /// Which weights share a scale. With `None`, those of each output do.
    pub scales: Option<Scales>,
    /// Whether each scale has a zero point beside it.
    pub has_zeros: bool,
    /// How the layer's input is quantised, if it is.
    pub activations: Option<Activations>,
}

/// Which weights share a scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scales {
    /// So many of one output.
    Group(usize),
    /// A block of so many outputs and inputs. Each token's activations have a scale for as many inputs.
    Block([usize; 2]),
    /// Microscaling, of weights and activations.
    Mx,
}

/// Quantised activations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Activations {
    /// Their type.
    pub dtype: DType,
    /// Whether their scale is stored, and not computed from each token.
    pub is_static: bool,
}

impl Format {
    /// The type of activations that have one scale for each token, computed as `quantize_rows` does.
    pub fn per_token(self) -> Option<DType> {
        let has_rows = matches!(self.scales, None | Some(Scales::Group(_)));
        self.activations.filter(|it| has_rows && !it.is_static).map(|it| it.dtype)
    }

    /// The same weights, with wide activations if the chip cannot convert to the narrow ones.
    pub(crate) fn on(self, soc: &Soc) -> Self {
        let can_have = |it: &Activations| match self.scales {
            Some(Scales::Mx) => soc.microscales(it.dtype, it.dtype),
            None | Some(Scales::Group(_) | Scales::Block(_)) => soc.vector_writes(it.dtype),
        };
        Self { activations: self.activations.filter(can_have), ..self }
    }
}

/// What the kernel of a layer computes. B is column-major.
#[derive(Clone, Debug, PartialEq)]
pub struct Product {
    /// The types of A, B and C.
    pub dtypes: [DType; 3],
    /// The scales that are applied along k.
    pub scales: Option<Scales>,
    /// Their type, unless it is the usual one for such scales.
    pub scale_type: Option<DType>,
    /// Whether those have zero points, which are i8.
    pub has_zeros: bool,
    /// The epilogue.
    pub steps: Vec<Step>,
    /// Whether it has a group for each expert.
    pub is_grouped: bool,
}

impl Linear {
    /// The kernel of a device's part of this layer, in a model of this type.
    pub fn product(&self, dtype: DType, shard: Shard) -> Product {
        let (is_grouped, has_bias) =
            (self.experts.is_some(), self.has_bias && !self.is_reduced(shard));
        let bias = has_bias.then_some(Step::Bias);
        let Some(Format { weights, scales, has_zeros, activations }) = self.format else {
            let steps = Vec::from_iter(bias);
            return Product {
                dtypes: [dtype; 3],
                scales: None,
                scale_type: None,
                has_zeros: false,
                steps,
                is_grouped,
            };
        };
        // The vector unit cannot read e8m0. This type also holds a power of two in a byte.
        let scale_type =
            (activations.is_none() && scales == Some(Scales::Mx)).then_some(DType::F8e5m2);
        // Weights that are widened get a scale for each output, whatever blocks they were quantised in.
        let scales = match scales {
            _ if activations.is_some() => scales,
            None => has_zeros.then_some(Scales::Group(self.shape[1])),
            Some(Scales::Group(k) | Scales::Block([_, k])) => Some(Scales::Group(k)),
            Some(Scales::Mx) => Some(Scales::Group(MX_BLOCK)),
        };
        let a = activations.map_or(dtype, |it| it.dtype);
        let is_per_token = activations.is_some_and(|it| !it.is_static);
        let steps = match scales {
            // An i32 bias takes away the activations' offset, and holds any bias of the layer too.
            None if a.is_integer() && !is_per_token => {
                [Some(Step::Bias), Some(Step::ColScale), None]
            }
            None => [Some(Step::ColScale), is_per_token.then_some(Step::RowScale), bias],
            Some(Scales::Group(_)) => [None, is_per_token.then_some(Step::RowScale), bias],
            Some(Scales::Block(_) | Scales::Mx) => [None, None, bias],
        };
        let steps = steps.into_iter().flatten().collect();
        Product { dtypes: [a, weights, dtype], scales, scale_type, has_zeros, steps, is_grouped }
    }
}

impl Architecture {
    /// The different kernels of the model's layers.
    pub fn products(&self, dtype: DType, shard: Shard) -> Vec<Product> {
        let mut all = Vec::new();
        for layer in self.blocks.iter().flat_map(|block| self.linears(block)).chain([self.head()]) {
            let product = layer.product(dtype, shard);
            all.extend((!all.contains(&product)).then_some(product));
        }
        all
    }
}
