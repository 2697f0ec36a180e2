//! The shapes of A and B on which the options and the input files agree.

use catlass_runtime::Extent;

use super::Files;
use crate::check::Input;
use crate::recipe::{AXES, GROUP_LIST, Groups, K, M, N, Op, Recipe};
use crate::tools::error::{Result, bail, ensure};
use crate::tools::shape::{Details, Sizes, lookup};

/// The sizes to use where neither the options nor an input file gives one.
const DEFAULT_SIZES: [usize; 3] = [256, 512, 1024];
const DEFAULT_GROUPS: usize = 4;
const DEFAULT_IMAGES: [usize; 4] = [1, 64, 28, 28];
const DEFAULT_FILTER: [usize; 3] = [64, 3, 3];

/// Far more than a kernel takes, and few enough to make a list of.
const MAX_GROUPS: usize = 4096;

pub(super) struct Shapes {
    pub a: Vec<usize>,
    pub b: Vec<usize>,
    /// The size of each group. With a file for the list, only their number means anything.
    pub groups: Vec<usize>,
}

pub(super) fn shapes(
    recipe: &Recipe,
    shape: Option<&Sizes>,
    details: &Details,
    files: &Files,
) -> Result<Shapes> {
    let (op, shape) = (recipe.op, shape.map(|shape| &shape.0[..]));
    ensure!(
        // Benchmarks list a plain product as one group.
        details.groups.as_ref().is_none_or(|Sizes(groups)| groups == &[1]) || op != Op::Gemm,
        "--groups is for grouped_gemm and conv2d, and this recipe is {}",
        op.name()
    );
    ensure!(
        !details.is_for_conv() || op == Op::Conv2d,
        "--filter, --stride, --padding and --dilation are for conv2d, and this recipe is {}",
        op.name()
    );
    ensure!(
        details.kv_heads.is_none(),
        "--kv-heads is for attention, and this recipe is {}",
        op.name()
    );
    match (op, shape) {
        (Op::Attention(_), _) => unreachable!("attention has no A and B"),
        (Op::Conv2d, _) => convolution(shape, details, files),
        (Op::Grouped(_), Some([_, _, _, _])) => {
            bail!("a grouped GEMM takes MxNxK, and its groups from --groups")
        }
        (Op::Grouped(groups), _) => grouped(recipe, groups, shape, details, files),
        (Op::Gemm, _) => {
            let (batch, sizes) = shape.map(|shape| shape.split_at(shape.len() - 3)).unzip();
            let [m, n, k] = known_sizes(recipe, sizes, files)?
                .map(|(axis, size)| size.unwrap_or(DEFAULT_SIZES[axis]));
            let of = |name, sides: [usize; 2]| {
                lookup(files, name).map_or_else(
                    || [batch.unwrap_or_default(), &sides].concat(),
                    |file| file.shape(),
                )
            };
            Ok(Shapes { a: of("a", [m, k]), b: of("b", [k, n]), groups: Vec::new() })
        }
    }
}

fn grouped(
    recipe: &Recipe,
    groups: Groups,
    shape: Option<&[usize]>,
    details: &Details,
    files: &Files,
) -> Result<Shapes> {
    let given = details.groups.as_ref().map(|sizes| &sizes.0[..]);
    let list = lookup(files, GROUP_LIST).map(|file| file.shape());
    ensure!(
        given.is_none() || list.is_none(),
        "--groups and --input group_list both give the groups"
    );
    let of_b = lookup(files, "b").map(|file| file.shape()).filter(|shape| shape.len() == 3);
    let (count, listed) = match given {
        Some(&[count]) => (count, None),
        Some(sizes) => (sizes.len(), Some(sizes)),
        None => (
            list.or(of_b).map_or(DEFAULT_GROUPS, |shape| shape.first().copied().unwrap_or(1)),
            None,
        ),
    };
    ensure!(
        (1..=MAX_GROUPS).contains(&count),
        "there may be 1 to {MAX_GROUPS} groups, not {count}"
    );

    let (cut, total) = (
        if groups.along_k { K } else { M },
        listed.map(|sizes| sizes.iter().fold(0, |sum: usize, &size| sum.saturating_add(size))),
    );
    let sizes @ [m, n, k] = known_sizes(recipe, shape, files)?
        .map(|(axis, size)| size.or(total.filter(|_| axis == cut)).unwrap_or(DEFAULT_SIZES[axis]));
    let unit = recipe.dtypes[0].per_byte().max(recipe.dtypes[1].per_byte());
    let end = |group: usize| {
        (sizes[cut].saturating_mul(group) / count / unit * unit).max(if group == count {
            sizes[cut]
        } else {
            0
        })
    };
    let b = if groups.along_k { vec![k, n] } else { vec![count, k, n] };
    Ok(Shapes {
        a: lookup(files, "a").map_or(vec![m, k], |file| file.shape()),
        b: lookup(files, "b").map_or(b, |file| file.shape()),
        groups: listed.map_or_else(
            || (0..count).map(|group| end(group + 1) - end(group)).collect(),
            <[_]>::to_vec,
        ),
    })
}

/// The groups among which a convolution's channels are divided.
pub(super) fn channel_groups(details: &Details) -> Result<usize> {
    match details.groups.as_ref().map(|Sizes(groups)| &groups[..]) {
        None => Ok(1),
        Some(&[count]) if count > 0 => Ok(count),
        Some(_) => {
            bail!("a convolution's groups are equal, so --groups takes their number, from 1")
        }
    }
}

fn convolution(shape: Option<&[usize]>, details: &Details, files: &Files) -> Result<Shapes> {
    ensure!(
        shape.is_none_or(|shape| shape.len() == 4),
        "a convolution takes its images as NxCxHxW, and its filters from --filter OxRxS"
    );
    let [x, w] = ["a", "b"].map(|name| lookup(files, name).map(|file| file.shape()));
    for (name, form, found) in [("a", "N×C×H×W", &x), ("b", "O×C×R×S", &w)] {
        ensure!(
            found.as_ref().is_none_or(|found| found.len() == 4),
            "`{name}` must have the shape {form}, but its file is {:?}",
            found.as_deref().unwrap_or_default()
        );
    }
    let filter = details.filter.as_ref().map(|filter| &filter.0[..]);
    if let Some((x, shape)) = x.as_ref().zip(shape) {
        ensure!(
            x == shape,
            "`a` must have the shape {shape:?}, as in --shape, but its file is {x:?}"
        );
    }
    if let Some((w, filter)) = w.as_ref().zip(filter) {
        ensure!(
            [w[0], w[2], w[3]] == filter,
            "`b` must have the filters {filter:?}, as in --filter, but its file is {w:?}"
        );
    }

    let (mut images, groups) = (DEFAULT_IMAGES.to_vec(), channel_groups(details)?);
    images[1] = w.as_ref().map_or(images[1], |w| w[1].saturating_mul(groups));
    let a = x.or(shape.map(<[_]>::to_vec)).unwrap_or(images);
    ensure!(a[1].is_multiple_of(groups), "{} channels do not divide among {groups} groups", a[1]);
    let filter = filter.unwrap_or(&DEFAULT_FILTER);
    Ok(Shapes {
        b: w.unwrap_or(vec![filter[0], a[1] / groups, filter[1], filter[2]]),
        a,
        groups: Vec::new(),
    })
}

/// Each of m, n and k with its size, if `--shape` or the last axes of a file give one.
fn known_sizes(
    recipe: &Recipe,
    given: Option<&[usize]>,
    files: &Files,
) -> Result<[(usize, Option<usize>); 3]> {
    let mut known = [M, N, K].map(|axis| given.map(|sizes| (sizes[axis], "--shape".to_owned())));
    let inputs = Input::of(recipe, &recipe.epilogue).into_iter().map(|input| match input.extent {
        Extent::Matrix => (input.name, &[M, N][..]),
        Extent::PerRow => (input.name, &[M][..]),
        Extent::PerColumn => (input.name, &[N][..]),
    });
    for (name, axes) in [("a", &[M, K][..]), ("b", &[K, N])].into_iter().chain(inputs) {
        let Some(file) = lookup(files, name) else { continue };
        let (found, wanted) =
            (file.shape(), axes.iter().map(|&axis| AXES[axis]).collect::<Vec<_>>().join("×"));
        let sizes = match (axes, &found[..]) {
            ([M], &[.., size, 1]) | ([_], &[.., size]) => vec![size],
            ([_, _], &[.., rows, cols]) => vec![rows, cols],
            _ => bail!("`{name}` must have the shape {wanted}, but {file} is {found:?}"),
        };
        let (sizes, wanted) = match (axes, &sizes[..]) {
            ([.., N], [rows @ .., cols]) if recipe.is_halved(name) => {
                ([rows, &[cols.saturating_mul(2)]].concat(), format!("{wanted}/2"))
            }
            _ => (sizes, wanted),
        };
        let fits = |axis: usize, size: usize| {
            known[axis].as_ref().is_none_or(|(wanted, _)| *wanted == size)
        };
        let hint = match (axes, &sizes[..]) {
            (&[rows, cols], &[a, b]) if fits(rows, b) && fits(cols, a) => {
                "; add `.T` for its transpose"
            }
            _ => "",
        };
        for (&axis, &size) in axes.iter().zip(&sizes) {
            let (expected, origin) = known[axis].get_or_insert_with(|| (size, format!("`{name}`")));
            ensure!(
                *expected == size,
                "`{name}` must have the shape {wanted} with {} = {expected}, as in {origin}, but {file} is {found:?}{hint}",
                AXES[axis]
            );
        }
    }
    Ok([M, N, K].map(|axis| (axis, known[axis].as_ref().map(|(size, _)| *size))))
}
