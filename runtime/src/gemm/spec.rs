//! The plain description of a GEMM kernel.

use std::ops::RangeInclusive;

use catlass_base::{DType, Extent, Operator, Order, Space, Step, TensorDesc};

use super::attention::support::Heads;
use super::matrices::AsProduct;
use super::{Problem, attention};
use crate::boost_comm::{Options, Request, Setting};

#[derive(Clone, Copy, Debug)]
pub(super) struct Operand {
    pub dtype: DType,
    pub order: Order,
}

/// What a schedule does with the last tiles, which are too few for all cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tail {
    Whole,
    /// Cuts each tile's k into equal parts, if the launch has only this one wave.
    SplitK,
    /// Shares all of their k evenly.
    StreamK,
    /// Cuts the tiles smaller in m and n.
    Cut,
    /// There is no last wave, as each core has one rectangle of C.
    Static,
}

/// What the router needs to know of a GEMM kernel. Generated `register` modules build one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Spec {
    pub(super) name: String,
    pub(super) architecture: String,
    pub(super) operator: Operator,
    pub(super) options: Options,
    widened: Option<DType>,
    pub(super) most_k: usize,
    /// The depth of A in L1, if it is not the L1 tile's.
    pub(super) a_depth: Option<usize>,
    pub(super) tail: Tail,
    pub(super) shuffles_k: bool,
    pub(super) pads: bool,
    pub(super) a: Operand,
    pub(super) b: Operand,
    pub(super) c: Operand,
    pub(super) l1: [usize; 3],
    pub(super) l0: [usize; 3],
    pub(super) overlaps_loads: bool,
    pub(super) overlaps_feeds: bool,
    pub(super) epilogue: Vec<Step>,
    pub(super) inputs: Vec<(String, DType, Option<Extent>)>,
    /// The inputs that follow `swiglu`.
    halved: Vec<String>,
    /// What a group's channels and filters must be multiples of. `None` if it takes no groups.
    pub(super) group_units: Option<[usize; 2]>,
    pub(super) heads: Heads,
    pub(super) buffers: Vec<(Space, usize)>,
    pub(super) priority: i32,
    pub(super) prefer: Vec<Ranges>,
}

impl Spec {
    /// A row-major f16 kernel with the smallest tiles and no epilogue; the other methods say more.
    pub fn new(name: &str, architecture: &str) -> Self {
        let operand = Operand { dtype: DType::F16, order: Order::RowMajor };
        Self {
            name: name.to_owned(),
            architecture: architecture.to_owned(),
            operator: Operator::MatMul,
            options: Options::default(),
            widened: None,
            most_k: usize::MAX,
            a_depth: None,
            tail: Tail::Whole,
            shuffles_k: false,
            pads: false,
            a: operand,
            b: operand,
            c: operand,
            l1: [16; 3],
            l0: [16; 3],
            overlaps_loads: false,
            overlaps_feeds: false,
            epilogue: Vec::new(),
            inputs: Vec::new(),
            halved: Vec::new(),
            group_units: None,
            heads: Heads::default(),
            buffers: Vec::new(),
            priority: 100,
            prefer: Vec::new(),
        }
    }

    /// Sets the operator that the kernel implements.
    pub fn operator(self, operator: Operator) -> Self {
        Self { operator, ..self }
    }

    /// Adds an option that is built into the kernel, and that a request must therefore have.
    pub fn option(mut self, name: &str, value: impl Into<Setting>) -> Self {
        self.options = self.options.with(name, value);
        self
    }

    /// The type that the cube multiplies, if the vector cores first widen A or B to it.
    pub fn widens_to(self, dtype: DType) -> Self {
        Self { widened: Some(dtype), ..self }
    }

    /// Sets the largest k that the kernel takes.
    pub fn most_k(self, most_k: usize) -> Self {
        Self { most_k, ..self }
    }

    /// The kernel splits a tile's k among cores that would otherwise be idle.
    pub fn splits_k(self) -> Self {
        Self { tail: Tail::SplitK, ..self }
    }

    /// The kernel shares the k of the last wave's tiles evenly among all cores.
    pub fn streams_k(self) -> Self {
        Self { tail: Tail::StreamK, ..self }
    }

    /// The kernel cuts the last wave's tiles smaller in m and n.
    pub fn splits_tail(self) -> Self {
        Self { tail: Tail::Cut, ..self }
    }

    /// The kernel gives each core one rectangle of C.
    pub fn splits_statically(self) -> Self {
        Self { tail: Tail::Static, ..self }
    }

    /// The kernel loads A into L1 this deep at a time, which is deeper than it loads B.
    pub fn a_depth(self, depth: usize) -> Self {
        Self { a_depth: Some(depth), ..self }
    }

    /// Says that each core starts at another slice of k.
    pub fn shuffles_k(self) -> Self {
        Self { shuffles_k: true, ..self }
    }

    /// The kernel first copies any operand whose pitch is slow to load.
    pub fn pads(self) -> Self {
        Self { pads: true, ..self }
    }

    /// A's type and order. That of an image or a filter is [its layout's](catlass_base::ImageLayout::order).
    pub fn a(self, dtype: DType, order: Order) -> Self {
        Self { a: Operand { dtype, order }, ..self }
    }

    /// B's type and order.
    pub fn b(self, dtype: DType, order: Order) -> Self {
        Self { b: Operand { dtype, order }, ..self }
    }

    /// C's type and order.
    pub fn c(self, dtype: DType, order: Order) -> Self {
        Self { c: Operand { dtype, order }, ..self }
    }

    /// The m, n and k of the L1 tile and of the L0 tile.
    pub fn tiles(self, l1: [usize; 3], l0: [usize; 3]) -> Self {
        Self { l1: l1.map(|size| size.max(1)), l0: l0.map(|size| size.max(1)), ..self }
    }

    /// The fewest stages that A or B has in L1, and in L0.
    pub fn stages(self, l1: usize, l0: usize) -> Self {
        Self { overlaps_loads: l1 > 1, overlaps_feeds: l0 > 1, ..self }
    }

    /// Appends a step to the epilogue.
    pub fn step(mut self, step: Step) -> Self {
        let scales = step.output().map(|name| (name.to_owned(), DType::F32, Some(Extent::PerRow)));
        self.inputs.extend(scales);
        self.epilogue.push(step);
        self
    }

    /// Says that a convolution takes the option `group`, if each group has a multiple of so many
    /// channels, and of so many filters.
    pub fn channel_groups(self, channels: usize, filters: usize) -> Self {
        Self { group_units: Some([channels, filters]), ..self }
    }

    /// The elements in an attention kernel's heads of q and k, and of v.
    pub fn heads(mut self, head: usize, value_head: usize) -> Self {
        self.heads.widths = [head, value_head];
        self
    }

    /// Says that an attention kernel reads a cache with so many keys in a page.
    pub fn page(mut self, keys: usize) -> Self {
        self.heads.page = Some(keys);
        self
    }

    /// Says that an attention kernel also takes narrower heads, and any mask, cache and type of output.
    pub fn general(mut self) -> Self {
        self.heads.is_general = true;
        self
    }

    /// Says that an input follows `swiglu`, and so has C's columns, not the product's.
    pub fn halved(mut self, input: &str) -> Self {
        self.halved.push(input.to_owned());
        self
    }

    /// Adds one of the epilogue's inputs. A matrix has C's layout.
    pub fn input(mut self, name: &str, dtype: DType, extent: Extent) -> Self {
        self.inputs.push((name.to_owned(), dtype, Some(extent)));
        self
    }

    /// The type of `a_scale`, `b_scale` or `b_zero`.
    pub fn group_input(mut self, name: &str, dtype: DType) -> Self {
        self.inputs.push((name.to_owned(), dtype, None));
        self
    }

    /// The bytes that the kernel needs of a buffer. A kernel that needs UB uses the vector cores.
    pub fn needs(mut self, space: Space, bytes: usize) -> Self {
        self.buffers.push((space, bytes));
        self
    }

    /// Higher wins.
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Adds sizes that the kernel is meant for. Any one entry may match.
    pub fn prefer(mut self, ranges: Ranges) -> Self {
        self.prefer.push(ranges);
        self
    }

    /// The type that the cube multiplies.
    pub(super) fn factor(&self) -> DType {
        self.widened.unwrap_or(self.a.dtype)
    }

    /// One of a request's tensors as a stack of matrices, and the order that the kernel takes it in.
    pub(super) fn view(
        &self,
        request: &Request,
        name: &str,
    ) -> Result<(TensorDesc, Order), String> {
        if self.operator == Operator::Attention {
            return attention::view(request, name);
        }
        let input = self.inputs.iter().find(|(known, ..)| known == name);
        let extent = input.and_then(|&(.., extent)| extent);
        let order = match (name, extent) {
            ("a", _) => self.a.order,
            ("b", _) => self.b.order,
            ("c", _) | (_, Some(Extent::Matrix)) => self.c.order,
            ("b_scale", _) if input.is_some_and(|&(_, dtype, _)| dtype == DType::E8m0) => {
                Order::ColMajor
            }
            _ => Order::RowMajor,
        };
        let is_halved = self.halved.iter().any(|known| known == name);
        Ok((self.operator.view(request, name, extent, is_halved)?, order))
    }

    /// Whether a named tensor is an output.
    pub(super) fn writes(&self, name: &str) -> bool {
        self.epilogue.iter().any(|step| step.output() == Some(name))
    }

    pub(super) fn uses_vector_cores(&self) -> bool {
        self.buffers.iter().any(|&(space, bytes)| space == Space::Ub && bytes > 0)
    }
}

/// Inclusive ranges of m, n and k.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Ranges([RangeInclusive<usize>; 3]);

impl Ranges {
    /// Every size.
    pub const ANY: Self = Self([0..=usize::MAX, 0..=usize::MAX, 0..=usize::MAX]);

    /// Limits m.
    pub fn m(mut self, range: RangeInclusive<usize>) -> Self {
        self.0[0] = range;
        self
    }

    /// Limits n.
    pub fn n(mut self, range: RangeInclusive<usize>) -> Self {
        self.0[1] = range;
        self
    }

    /// Limits k.
    pub fn k(mut self, range: RangeInclusive<usize>) -> Self {
        self.0[2] = range;
        self
    }

    pub(super) fn contain(&self, Problem { m, n, k, .. }: Problem) -> bool {
        self.0.iter().zip([m, n, k]).all(|(range, size)| range.contains(&size))
    }
}
