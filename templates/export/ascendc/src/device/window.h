// The geometry of a convolution, and which part of the image is staged in L1.
#pragma once

#include "basics.h"

namespace ck {

struct Window {
    CK_HOST_DEVICE constexpr size_t height() const { return image[0]; }
    CK_HOST_DEVICE constexpr size_t width() const { return image[1]; }
    CK_HOST_DEVICE constexpr size_t output_width() const { return output[1]; }
    CK_HOST_DEVICE constexpr size_t filter_height() const { return filter[0]; }
    CK_HOST_DEVICE constexpr size_t filter_width() const { return filter[1]; }
    CK_HOST_DEVICE constexpr size_t stride_y() const { return stride[0]; }
    CK_HOST_DEVICE constexpr size_t stride_x() const { return stride[1]; }
    CK_HOST_DEVICE constexpr size_t dilation_y() const { return dilation[0]; }
    CK_HOST_DEVICE constexpr size_t dilation_x() const { return dilation[1]; }
    CK_HOST_DEVICE constexpr size_t pad_top() const { return padding[0]; }
    CK_HOST_DEVICE constexpr size_t pad_left() const { return padding[1]; }
    CK_HOST_DEVICE constexpr size_t pad_right() const { return padding[3]; }
    CK_HOST_DEVICE constexpr size_t taps() const { return filter_height() * filter_width(); }
    CK_HOST_DEVICE constexpr size_t groups() const { return channel_groups; }

    // Says that the matrix in L1 starts at this pixel and channel of the image.
    CK_HOST_DEVICE constexpr Window staged_from(size_t pixel, size_t channel) const
    {
        Window staged = *this;
        staged.first_pixel = pixel;
        staged.first_channel = channel;
        return staged;
    }

    friend CK_HOST_DEVICE constexpr bool operator==(const Window& a, const Window& b)
    {
        return a.image == b.image && a.output == b.output && a.filter == b.filter && a.stride == b.stride &&
               a.dilation == b.dilation && a.padding == b.padding && a.first_pixel == b.first_pixel &&
               a.first_channel == b.first_channel && a.channel_groups == b.channel_groups;
    }

    // Each pair is down, then across.
    Array<uint16_t, 2> image, output, filter;
    Array<uint8_t, 2> stride, dilation;
    // Top, left, bottom, right.
    Array<uint8_t, 4> padding;
    uint32_t channel_groups, first_pixel, first_channel;
};

}  // namespace ck
