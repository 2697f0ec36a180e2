//! Each operator's shapes, and its sums by plain loops.

use super::numbers::Values;

#[derive(Clone, Debug)]
pub enum Problem {
    /// With the batch axes of A and of B, which have as many.
    Gemm {
        sizes: [usize; 3],
        batches: [Vec<usize>; 2],
    },
    Grouped {
        sizes: [usize; 3],
        groups: Vec<usize>,
        along_k: bool,
    },
    Conv(Conv),
}

#[derive(Clone, Copy, Debug)]
pub struct Conv {
    pub images: [usize; 4],
    /// Their number, rows and columns.
    pub filters: [usize; 3],
    pub strides: [usize; 2],
    pub dilations: [usize; 2],
    pub pads: [usize; 4],
}

impl Conv {
    /// One square image under square filters, padded to keep its size at stride 1.
    pub fn square(
        channels: usize,
        side: usize,
        filters: usize,
        taps: usize,
        stride: usize,
    ) -> Problem {
        Problem::Conv(Self {
            images: [1, channels, side, side],
            filters: [filters, taps, taps],
            strides: [stride; 2],
            dilations: [1; 2],
            pads: [taps / 2; 4],
        })
    }
}

impl From<[usize; 3]> for Problem {
    fn from(sizes: [usize; 3]) -> Self {
        Self::Gemm { sizes, batches: Default::default() }
    }
}

/// Where an element of C lies: in which product, row and column.
pub type Place = [usize; 3];

impl Problem {
    /// The problem as options of a command.
    pub fn options(&self) -> String {
        let joined =
            |sizes: &[usize], by| Vec::from_iter(sizes.iter().map(usize::to_string)).join(by);
        match self {
            Self::Gemm { sizes, batches: [batch, _] } => {
                format!("--shape {}x{}", batch.iter().product::<usize>(), joined(sizes, "x"))
            }
            Self::Grouped { sizes, groups, .. } => {
                format!("--shape {} --groups {},0", joined(sizes, "x"), joined(groups, ","))
            }
            Self::Conv(Conv { images, filters, strides, dilations, pads }) => {
                let [images, filters, strides, dilations] =
                    [&images[..], filters, strides, dilations].map(|sizes| joined(sizes, "x"));
                let window = format!("--stride {strides} --dilation {dilations}");
                format!(
                    "--shape {images} --filter {filters} {window} --padding {}",
                    joined(pads, ",")
                )
            }
        }
    }

    /// Of A, B and C.
    pub fn shapes(&self) -> [Vec<usize>; 3] {
        match self {
            Self::Gemm { sizes, batches: [a, b] } => {
                let [m, n, k] = *sizes;
                let c: Vec<usize> =
                    a.iter().zip(b).map(|(&a, &b)| if a == 1 { b } else { a }).collect();
                [[a, &[m, k][..]].concat(), [b, &[k, n][..]].concat(), [&c, &[m, n][..]].concat()]
            }
            &Self::Grouped { sizes: [m, n, k], ref groups, along_k: true } => {
                [vec![m, k], vec![k, n], vec![groups.len(), m, n]]
            }
            &Self::Grouped { sizes: [m, n, k], ref groups, .. } => {
                [vec![m, k], vec![groups.len(), k, n], vec![m, n]]
            }
            &Self::Conv(Conv { images, filters, strides, dilations, pads }) => {
                let side = |axis: usize| {
                    let reach = (filters[1 + axis] - 1) * dilations[axis] + 1;
                    (images[2 + axis] + pads[axis] + pads[2 + axis] - reach) / strides[axis] + 1
                };
                [
                    images.into(),
                    vec![filters[0], images[1], filters[1], filters[2]],
                    vec![images[0], filters[0], side(0), side(1)],
                ]
            }
        }
    }

    /// The rows and columns of one matrix of C.
    pub fn sides(&self) -> [usize; 2] {
        match (self, &self.shapes()[2][..]) {
            (Self::Conv(_), &[_, filters, height, width]) => [height * width, filters],
            (_, c) => [c[c.len() - 2], c[c.len() - 1]],
        }
    }

    /// Each element of C that the operator writes.
    pub fn sums(&self, a: &[f64], b: &[f64]) -> Vec<Option<(Place, f64)>> {
        let ([m, n], shape) = (self.sides(), &self.shapes()[2]);
        let row_of = |product: usize, row: usize, a: &[f64], b: &[f64]| {
            let mut sums = vec![0.0; n];
            for (a, b) in a.iter().zip(b.chunks(n.max(1))) {
                sums.iter_mut().zip(b).for_each(|(sum, b)| *sum += a * b);
            }
            sums.into_iter().enumerate().map(move |(col, sum)| Some(([product, row, col], sum)))
        };
        let mut all = Vec::new();
        match self {
            &Self::Gemm { sizes: [.., k], ref batches } => {
                let stack = &shape[..shape.len() - 2];
                for product in 0..stack.iter().product() {
                    let [of_a, of_b] = batches.each_ref().map(|batch| {
                        (0..stack.len()).fold(0, |index, axis| {
                            let at =
                                product / stack[axis + 1..].iter().product::<usize>() % stack[axis];
                            index * batch[axis] + at % batch[axis]
                        })
                    });
                    all.extend((0..m).flat_map(|row| {
                        row_of(product, row, &a[(of_a * m + row) * k..][..k], &b[of_b * k * n..])
                    }));
                }
            }
            &Self::Grouped { sizes: [.., k], ref groups, along_k } => {
                let mut start = 0;
                for (group, &size) in groups.iter().enumerate() {
                    if along_k {
                        all.extend((0..m).flat_map(|row| {
                            row_of(group, row, &a[row * k + start..][..size], &b[start * n..])
                        }));
                    } else {
                        all.extend((start..start + size).flat_map(|row| {
                            row_of(group, row, &a[row * k..][..k], &b[group * k * n..])
                        }));
                    }
                    start += size;
                }
                all.resize(shape.iter().product(), None);
            }
            Self::Conv(conv) => {
                let (image, filter) =
                    (conv.images[1..].iter().product::<usize>(), b.len() / n.max(1));
                for (product, col) in
                    (0..conv.images[0]).flat_map(|product| (0..n).map(move |col| (product, col)))
                {
                    let sums = convolve(
                        conv,
                        &a[product * image..][..image],
                        &b[col * filter..][..filter],
                        [shape[2], shape[3]],
                    );
                    all.extend(
                        sums.into_iter()
                            .enumerate()
                            .map(|(row, sum)| Some(([product, row, col], sum))),
                    );
                }
            }
        }
        all
    }
}

/// One image under one filter.
fn convolve(conv: &Conv, image: &[f64], filter: &[f64], [rows, cols]: [usize; 2]) -> Values {
    let Conv { images: [.., height, width], filters: [_, down, across], strides, dilations, pads } =
        *conv;
    let mut sums = vec![0.0; rows * cols];
    for (tap, weight) in filter.iter().enumerate() {
        let (channel, r, s) = (tap / across / down, tap / across % down, tap % across);
        for (row, sums) in sums.chunks_mut(cols).enumerate() {
            let Some(y) =
                (row * strides[0] + r * dilations[0]).checked_sub(pads[0]).filter(|&y| y < height)
            else {
                continue;
            };
            let line = &image[(channel * height + y) * width..][..width];
            for (col, sum) in sums.iter_mut().enumerate() {
                *sum += weight
                    * line
                        .get((col * strides[1] + s * dilations[1]).wrapping_sub(pads[1]))
                        .unwrap_or(&0.0);
            }
        }
    }
    sums
}
