//! A filter that slides over an image, as the im2col load sees it.

/// The geometry of a convolution, and which part of the image is staged in L1.
///
/// An image is a matrix with a row for each pixel and a column for each channel. Its *patches* are
/// a matrix with a row for each output pixel. Their columns go through the filter's taps for the
/// first 32 bytes of channels, then through the taps for the next 32 bytes, and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Each pair is down, then across.
    image: [u16; 2],
    output: [u16; 2],
    filter: [u16; 2],
    stride: [u8; 2],
    dilation: [u8; 2],
    /// Top, left, bottom, right.
    padding: [u8; 4],
    groups: u32,
    first_pixel: u32,
    first_channel: u32,
}

macro_rules! getters {
    ($($(#[$doc:meta])* $name:ident: $field:ident[$index:literal],)*) => {$(
        $(#[$doc])*
        pub const fn $name(self) -> usize {
            self.$field[$index] as usize
        }
    )*};
}

impl Window {
    /// A filter of one tap on an image of one pixel.
    pub(crate) const POINT: Self = Self {
        image: [1; 2],
        output: [1; 2],
        filter: [1; 2],
        stride: [1; 2],
        dilation: [1; 2],
        padding: [0; 4],
        groups: 1,
        first_pixel: 0,
        first_channel: 0,
    };

    /// `sizes` are those of the image, the output and the filter. Fails on what no field holds.
    pub(crate) fn new(
        [image, output, filter]: [[usize; 2]; 3],
        stride: [usize; 2],
        dilation: [usize; 2],
        padding: [usize; 4],
    ) -> Result<Self, String> {
        let fields = [
            ("an image's side", &image[..], 32767),
            ("a filter's side", &filter, 511),
            ("a stride", &stride, 63),
            ("a dilation", &dilation, 255),
            ("a padding", &padding, 255),
        ];
        for (field, values, most) in fields {
            if let Some(value) = values.iter().find(|&&value| value > most) {
                return Err(format!(
                    "{field} is {value}, and the im2col load takes at most {most}"
                ));
            }
        }
        let [image, output, filter] =
            [image, output, filter].map(|sides| sides.map(|side| side as u16));
        let [stride, dilation] = [stride, dilation].map(|steps| steps.map(|step| step as u8));
        Ok(Self {
            image,
            output,
            filter,
            stride,
            dilation,
            padding: padding.map(|pad| pad as u8),
            ..Self::POINT
        })
    }

    pub(crate) fn in_groups(self, groups: usize) -> Self {
        Self { groups: u32::try_from(groups).unwrap_or(u32::MAX), ..self }
    }

    /// The groups among which the channels and the filters are divided.
    pub const fn groups(self) -> usize {
        self.groups as usize
    }

    getters! {
        /// The image's rows.
        height: image[0],
        /// The pixels in one of them.
        width: image[1],
        /// The pixels in one row of the output.
        output_width: output[1],
        /// The filter's rows.
        filter_height: filter[0],
        /// The taps in one of them.
        filter_width: filter[1],
        /// The rows from one patch to the one below.
        stride_y: stride[0],
        /// The pixels from one patch to the one beside it.
        stride_x: stride[1],
        /// The rows from one tap to the one below.
        dilation_y: dilation[0],
        /// The pixels from one tap to the one beside it.
        dilation_x: dilation[1],
        /// The rows of zeros above the image.
        pad_top: padding[0],
        /// The columns of zeros to its left.
        pad_left: padding[1],
        /// The columns of zeros to its right.
        pad_right: padding[3],
    }

    /// The rows of zeros below the image.
    #[doc(hidden)]
    pub const fn pad_bottom(self) -> usize {
        self.padding[2] as usize
    }

    /// The number of the filter's taps.
    pub const fn taps(self) -> usize {
        self.filter_height() * self.filter_width()
    }

    /// Says that the matrix in L1 starts at this pixel and channel of the image.
    #[must_use]
    pub const fn staged_from(mut self, pixel: usize, channel: usize) -> Self {
        (self.first_pixel, self.first_channel) = (pixel as u32, channel as u32);
        self
    }

    /// The first pixel and the first channel of the matrix in L1.
    pub(super) const fn staged_start(self) -> [usize; 2] {
        [self.first_pixel as usize, self.first_channel as usize]
    }
}
