//! The product that one launch computed. The file has no attributes, so sizes have to tell them.

use catlass_runtime::{DType, Order, text};

use super::Launch;
use super::operator::{Frame, Inputs, Operator, Reach, Role, find};
use super::steps::Steps;
use super::tensor::{Matrices, Size, Tensor, count};
use crate::recipe::{Groups, Op, Recipe};
use crate::tools::error::{Context, Result, bail, ensure};
use crate::tools::problems::{Operands, Problem, Storage};
use crate::tools::shape::{Details, Sizes};

const SQUARE: &str = "the file does not say how a square B is stored; it is taken as the recipe says, or as the operator's other rows have it, or else as n × k";
const BLOCKED: &str = "only B can be in fractals, so an A or a C in FRACTAL_NZ is taken as ND; a size that only fractals give is rounded up to them";
const BROADCAST: &str = "an operand that a batch broadcasts is taken as one for each product";
const UNPLACED: &str = "the file has no place for an input that is not given; a vector that may be a bias, or else a per-token scale or an offset, is not taken as a bias";
const GROUPED: &str = "the file does not have the sizes of groups; they are taken as equal";

pub(super) struct Product {
    /// Whether B is n × k, if the sizes tell.
    pub is_b_transposed: Option<bool>,
    /// What the file leaves open, and how it is taken.
    pub assumptions: Vec<&'static str>,
    problem: Problem,
    op: Op,
    operands: Operands,
    steps: Steps,
}

/// The one way to multiply three stacks of matrices.
struct Geometry {
    op: Op,
    /// The number of products in the batch, or of groups.
    matrices: usize,
    /// m, n and k.
    sizes: [Size; 3],
    is_a_transposed: bool,
    is_b_transposed: Option<bool>,
}

impl Geometry {
    /// A square A is m × k.
    fn of([a, b, c]: [Matrices; 3], is_grouped: bool) -> Option<Self> {
        let sides = |of: Matrices, swaps: bool| [swaps, !swaps].map(|it| of.sides[usize::from(it)]);
        let sizes = |is_a_transposed, is_b_transposed| {
            let ([m, k], [depth, n]) = (sides(a, is_a_transposed), sides(b, is_b_transposed));
            Some([m.and(c.sides[0])?, n.and(c.sides[1])?, k.and(depth)?])
        };
        let (is_a_transposed, is_b_transposed, sizes) =
            [false, true].into_iter().find_map(|of_a| {
                match [sizes(of_a, false), sizes(of_a, true)] {
                    [Some(sizes), Some(_)] => Some((of_a, None, sizes)),
                    [plain, transposed] => {
                        Some((of_a, Some(plain.is_none()), plain.or(transposed)?))
                    }
                }
            })?;
        // Groups along m each have their own B, and groups along k their own C.
        let along_k = !c.batch.is_empty();
        let (op, matrices) = match is_grouped {
            true if !a.batch.is_empty() || (along_k && !b.batch.is_empty()) => return None,
            true => (
                Op::Grouped(Groups { along_k, has_counts: false }),
                count(if along_k { c.batch } else { b.batch }),
            ),
            false => (Op::Gemm, count(c.batch)),
        };
        let broadcasts = [a, b].iter().all(|it| matrices.is_multiple_of(count(it.batch)));
        broadcasts.then_some(Self { op, matrices, sizes, is_a_transposed, is_b_transposed })
    }
}

impl Product {
    /// A square B is n × k if `transposes_b`.
    pub fn of(launch: &Launch, operator: Operator, transposes_b: bool) -> Result<Self> {
        let (mut inputs, mut outputs) = launch.tensors()?;
        let ([a, b, further @ ..], [c, ..]) = (&mut inputs[..], &mut outputs[..]) else {
            bail!("a product has two matrices as inputs");
        };
        if operator != Operator::MatMul {
            [&mut *a, &mut *b].into_iter().for_each(Tensor::unpack);
        }
        // Without `Output Formats`, only its rank shows that C is in fractals as A is.
        if c.format.is_empty() && c.shape.len() >= a.shape.len() {
            c.format = a.format;
        }
        let stacks @ [of_a, of_b, of_c] = [a.matrices()?, b.matrices()?, c.matrices()?];
        let Geometry { op, matrices, sizes: [m, n, k], is_a_transposed, is_b_transposed } =
            Geometry::of(stacks, operator == Operator::Grouped)
                .with_context(|| format!("{a} times {b} does not give {c}"))?;
        ensure!(![matrices, m.most, n.most, k.most].contains(&0), "the product is empty");

        let frame = Frame { m, n, matrices, dtypes: dtypes([a, b, c], operator, launch.is_hf32)? };
        let assignments = operator.assign(further, &frame);
        let Some(inputs) = assignments.first() else {
            let given = further.iter().filter(|input| input.is_given());
            bail!("no recipe has its further inputs, {}", text::list(given));
        };
        let [m, n, k] = [m.most, unpadded_n(inputs, &frame), k.most];

        // A weight's scales are transposed with it.
        let of_scale = find(inputs, Role::WeightScale).and_then(|scale| match scale.shape[..] {
            [rows, cols] if op == Op::Gemm && (rows == n) != (cols == n) => Some(rows == n),
            _ => None,
        });
        let is_b_transposed = is_b_transposed.or(of_scale);
        let storages = [
            Storage::of(if is_a_transposed { Order::ColMajor } else { Order::RowMajor }),
            Storage {
                is_transposed: is_b_transposed.or(Some(transposes_b)),
                ..Storage::blocked(of_b.is_blocked)
            },
            Storage::of(Order::RowMajor),
        ];

        // A batch that shares its B is one tall product.
        let batches = [of_a.batch, of_b.batch].map(count);
        let is_tall = batches[1] == 1 && (matrices == 1 || !is_a_transposed);
        let groups = op.groups().map(|_| Sizes(vec![matrices]));
        let shape = match groups {
            Some(_) => vec![m, n, k],
            None if is_tall => vec![matrices.saturating_mul(m), n, k],
            None => vec![matrices, m, n, k],
        };
        let has_bias = |inputs| find(inputs, Role::Bias).is_some();
        let open = [
            (is_b_transposed.is_none(), SQUARE),
            (of_a.is_blocked || of_c.is_blocked, BLOCKED),
            (shape.len() == 4 && batches != [matrices; 2], BROADCAST),
            (!has_bias(inputs) && assignments.iter().any(has_bias), UNPLACED),
            (groups.is_some(), GROUPED),
        ];
        Ok(Self {
            is_b_transposed,
            assumptions: open.into_iter().filter_map(|(is, note)| is.then_some(note)).collect(),
            problem: Problem {
                shape: Sizes(shape),
                details: Details { groups, ..Details::default() },
            },
            op,
            operands: Operands { dtypes: frame.dtypes.map(Some), storages, ..Operands::default() },
            steps: Steps::of(operator, inputs, &frame, k),
        })
    }

    /// `base` with this computation, unless that lacks something that `base` states; and the problem.
    pub fn apply_to(self, base: &Recipe, fixed_orders: [bool; 3]) -> Result<(Recipe, Problem)> {
        let op = match (base.op, self.op) {
            (Op::Gemm, op) => op,
            (Op::Grouped(given), Op::Grouped(found)) if given.along_k == found.along_k => base.op,
            (Op::Grouped(_) | Op::Conv2d | Op::Attention(_), _) => {
                bail!("the recipe is for another operator, {}", base.op.name())
            }
        };
        let recipe = self.operands.apply_to(&Recipe { op, ..base.clone() }, fixed_orders)?;
        Ok((self.steps.replace_in(recipe)?, self.problem))
    }
}

/// The types of A, B and C. A file may lack the column for C's type.
fn dtypes([a, b, c]: [&Tensor; 3], operator: Operator, is_hf32: bool) -> Result<[DType; 3]> {
    let factor = |dtype| if dtype == DType::F32 && is_hf32 { DType::Hf32 } else { dtype };
    let [a, b] = [a.dtype()?, b.dtype()?].map(factor);
    let usual =
        if operator.required_scale() == Some(Role::Scale) { DType::F16 } else { a.product() };
    Ok([a, b, if c.type_name.is_empty() { usual } else { c.dtype()? }])
}

/// A bias or a scale has no padding.
fn unpadded_n(inputs: &Inputs, frame: &Frame) -> usize {
    let vectors = [Role::Bias, Role::Scale, Role::WeightScale].map(|role| find(inputs, role));
    let exact = vectors.into_iter().flatten().find_map(|input| match frame.reach(input)? {
        Reach::Column(n) => Some(n),
        Reach::Tensor | Reach::Group(_) => None,
    });
    exact.unwrap_or(frame.n.most)
}
