//! The operator `Conv2D`: its signature, and the geometry that its options give.

use catlass_base::{ImageLayout, Operator, TensorDesc};

use super::matrices::AsProduct;
use super::operator::SATURATE;
use crate::boost_comm::{OpType, OptionType, Options, Request, Signature};

/// `Conv2D(x, w, [b])`: images [N, C, H, W] under filters [O, C / `group`, R, S], in any [`ImageLayout`],
/// plus one value for each filter. The output has the layout of `x` by default. The options are those of
/// ONNX's Conv, so `pads` goes top, left, bottom, right. To an epilogue, each pixel is a row and each
/// channel a column.
pub const CONV2D: Signature =
    Signature::new(Operator::Conv2d.name(), OpType::Matrix, &["x", "w"], infer)
        .with_options(&[
            ("strides", OptionType::Integers),
            ("pads", OptionType::Integers),
            ("dilations", OptionType::Integers),
            ("auto_pad", OptionType::OneOf(&["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"])),
            ("kernel_shape", OptionType::Integers),
            ("group", OptionType::Size),
            SATURATE,
        ])
        .with_epilogue_view(TensorDesc::as_pixels)
        .with_named_inputs(&["b"], |request| Operator::Conv2d.validate(request));

/// How the filters move over the images.
pub(super) struct Sliding {
    pub strides: [usize; 2],
    pub dilations: [usize; 2],
    pub pads: [usize; 4],
}

impl Sliding {
    /// Reads the options of a convolution whose images and filters have four axes.
    pub fn of(inputs: &[TensorDesc], options: &Options) -> Result<Self, String> {
        let [image, filter] = [0, 1].map(|index| &inputs[index].shape()[2..]);
        let (strides, dilations) = (options.sizes("strides", 1)?, options.sizes("dilations", 1)?);
        if [image, filter, &strides, &dilations].iter().any(|sizes| sizes.contains(&0)) {
            return Err(
                "the sides of an image and of a filter, strides and dilations are at least 1"
                    .into(),
            );
        }
        let mut pads = options.sizes("pads", 0)?;
        let mode = options.word("auto_pad").unwrap_or("NOTSET");
        if mode != "NOTSET" && pads != [0; 4] {
            return Err(format!("`auto_pad` is {mode}, so `pads` cannot be given"));
        }
        for axis in (0..2).filter(|_| mode.starts_with("SAME")) {
            let last_start = (image[axis] - 1) / strides[axis] * strides[axis];
            let end = last_start.saturating_add(reach(filter[axis], dilations[axis]));
            let total = end.saturating_sub(image[axis]);
            pads[axis] = if mode == "SAME_LOWER" { total.div_ceil(2) } else { total / 2 };
            pads[axis + 2] = total - pads[axis];
        }
        Ok(Self { strides, dilations, pads })
    }
}

/// The pixels that one side of a filter spans.
fn reach(taps: usize, dilation: usize) -> usize {
    (taps - 1).saturating_mul(dilation).saturating_add(1)
}

fn infer(inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc, String> {
    let (x, w) = (&inputs[0], &inputs[1]);
    let (&[images, channels, height, width], &[filters, depth, rows, cols]) =
        (x.shape(), w.shape())
    else {
        return Err(format!("x must be [N, C, H, W] and w [O, C, R, S], not {x} and {w}"));
    };
    check_channels(channels, [filters, depth], options.size("group").unwrap_or(1))?;
    if options.integers("kernel_shape").is_some_and(|given| given != [rows as i64, cols as i64]) {
        return Err(format!("`kernel_shape` does not agree with the filters, {rows}×{cols}"));
    }
    let Sliding { strides, dilations, pads } = Sliding::of(inputs, options)?;
    let side = |axis: usize, image: usize, filter: usize| {
        let padded = image.saturating_add(pads[axis]).saturating_add(pads[axis + 2]);
        let reach = reach(filter, dilations[axis]);
        padded.checked_sub(reach).map(|room| room / strides[axis] + 1).ok_or_else(|| {
            let what = ["rows", "columns"][axis];
            format!("the filter spans {reach} {what}, and the padded image has only {padded}")
        })
    };
    let shape = [images, filters, side(0, height, rows)?, side(1, width, cols)?];
    let pixels = x.as_pixels();
    let fits = |layout: &&ImageLayout| {
        pixels.as_ref().is_some_and(|pixels| pixels.pitch(layout.order()).is_some())
    };
    let layout = ImageLayout::ALL.iter().find(fits).unwrap_or(&ImageLayout::Nchw);
    Ok(TensorDesc::image(x.dtype().product(), shape, *layout))
}

fn check_channels(
    channels: usize,
    [filters, depth]: [usize; 2],
    groups: usize,
) -> Result<(), String> {
    if channels == 0 || groups == 0 {
        Err("channels and `group` are at least 1".into())
    } else if channels != depth.saturating_mul(groups) {
        let each = if groups > 1 { format!(" for each of {groups} groups") } else { String::new() };
        Err(format!("the images have {channels} channels, and the filters {depth}{each}"))
    } else if !filters.is_multiple_of(groups) {
        Err(format!("{filters} filters do not divide among {groups} groups"))
    } else {
        Ok(())
    }
}

pub(super) fn check_bias(request: &Request) -> Result<(), String> {
    let filters = request.inputs[1].shape()[0];
    match request.named_input("b") {
        Some(bias) if bias.shape() != [filters] => {
            Err(format!("`b` must have one value for each of {filters} filters, not be {bias}"))
        }
        _ => Ok(()),
    }
}
