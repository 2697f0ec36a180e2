// The im2col load of a run of pixels.
//
// The chip's 3-D load takes a whole image for each block of channels, while a kernel stages only the pixels
// from its first to its last. So each block of channels is loaded as an image of its own, which starts at the
// beginning of the first row that it reads. That may be before the staged pixels, but nothing there is read.
#pragma once

#include "loads.h"
#include "window.h"

namespace ck {

// An image as one load sees it.
struct ImageView {
    // Whether the last fractal of so many rows is the last of the patches, which may be partial.
    CK_DEVICE bool covers_last_rows(size_t rows) const
    {
        return first_row + next_multiple_of(rows, FRACTAL) >= down.outputs() * across.outputs();
    }

    CK_DEVICE bool is_only_padding() const { return down.size == 0 || across.size == 0; }

    // Where it starts in L1, which may be negative.
    int64_t address;
    Side down, across;
    size_t first_row, first_tap;
};

// Some taps of one block of channels, for the output pixels from `row` on.
struct Taps {
    // The whole rows that they read.
    CK_DEVICE ImageView in_rows() const
    {
        size_t y = 0;
        const Side down = rows_read(y);
        const Side across{window.width(),        window.pad_left(), window.pad_right(),
                          window.filter_width(), window.stride_x(), window.dilation_x()};
        return {address_of(y, 0), down, across, row % window.output_width(), first % window.filter_width()};
    }

    // The pixels that they read, if they are in one row of the output and one of the filter.
    CK_DEVICE ImageView in_one_row() const
    {
        size_t y = 0, x = 0;
        const Side down = rows_read(y);
        const Side whole{window.width(), window.pad_left(), 0, end - first, window.stride_x(), window.dilation_x()};
        const Side across = crop(whole, row % window.output_width(), rows, first % window.filter_width(), x);
        return {address_of(y, x), down, across, 0, 0};
    }

    CK_DEVICE size_t output_rows() const
    {
        return div_ceil(row + rows, window.output_width()) - row / window.output_width();
    }

    Window window;
    // The address of the block's staged pixels.
    size_t staged;
    size_t row, rows, first, end;

private:
    // The part of a side that some patches span, and its first pixel. It has no size if they only span padding.
    CK_DEVICE static Side crop(Side side, size_t first_output, size_t outputs, size_t first_tap, size_t& start)
    {
        // Counted from the start of the padding.
        const size_t low = first_output * side.stride + first_tap * side.dilation;
        const size_t high = low + (outputs - 1) * side.stride + (side.filter - 1) * side.dilation + 1;
        const size_t from = max(low, side.before), to = min(high, side.before + side.size);
        start = from - side.before;
        return {saturating_sub(to, from), from - low, high - to, side.filter, side.stride, side.dilation};
    }

    CK_DEVICE Side rows_read(size_t& start) const
    {
        const size_t filter_row = first / window.filter_width(),
                     filter_rows = div_ceil(end, window.filter_width()) - filter_row;
        const Side whole{window.height(), window.pad_top(), 0, filter_rows, window.stride_y(), window.dilation_y()};
        return crop(whole, row / window.output_width(), output_rows(), filter_row, start);
    }

    CK_DEVICE int64_t address_of(size_t y, size_t x) const
    {
        return static_cast<int64_t>(staged + (y * window.width() + x - window.first_pixel) * BLOCK);
    }
};

class PatchLoads : public Loads {
public:
    // MTE1: the patches of the image in `from`, starting at their `row` and `col`, to L0A.
    template <class To, class From>
    CK_DEVICE void load_patches(To to, From from, const Window& window, size_t row, size_t col)
    {
        if constexpr (!IS_OPERAND<To, From> || To::SPACE != SpaceId::L0a || From::LAYOUT != LayoutId::Zn) {
            CK_REFUSE();
        } else if (!to.is_empty() && !from.is_empty()) {
            constexpr size_t width = To::WIDTH;
            mark_depth(to, false);
            const size_t taps = window.taps(), pixel = row - window.first_pixel, channel = col - window.first_channel;
            const bool is_pointwise = taps * window.stride_y() * window.stride_x() == 1 &&
                                      window.pad_top() + window.pad_left() + window.pad_right() == 0 &&
                                      row + to.rows() <= window.height() * window.width();
            // Whole fractals would reach into what follows the staged pixels, unless they start on one.
            if (is_pointwise && pixel % FRACTAL == 0) {
                return load_fractals(to, from.block(pixel, channel, to.rows(), min(to.cols(), from.cols() - channel)));
            }
            for (size_t done = 0; done < to.strips();) {
                const size_t block = col / width + done, tap = block % taps,
                             count = min(taps - tap, to.strips() - done);
                const size_t staged = from.at.offset + (block / taps - window.first_channel / width) * from.at.pitch;
                load_taps(strips_of(to, done, count), {window, staged, row, to.rows(), tap, tap + count});
                done += count;
            }
        }
    }

private:
    template <class To>
    CK_DEVICE static To strips_of(To matrix, size_t first, size_t count)
    {
        return matrix.block(0, first * To::WIDTH, matrix.rows(), count * To::WIDTH);
    }

    template <class To>
    CK_DEVICE static void load_taps(To to, const Taps& taps)
    {
        // The largest mStartPt.
        constexpr size_t last_start = 32767;
        const ImageView view = taps.in_rows();
        const bool is_direct = view.is_only_padding() || taps.output_rows() > 1 ||
                               (view.address >= 0 && view.first_row + taps.rows <= last_start &&
                                (taps.rows % FRACTAL == 0 || view.covers_last_rows(taps.rows)));
        // Otherwise, patches in a single row of the output go one row of the filter at a time.
        for (Taps own = taps; own.first < taps.end; own.first = own.end) {
            own.end = is_direct ? taps.end : min(taps.end, next_multiple_of(own.first + 1, taps.window.filter_width()));
            load_view(strips_of(to, own.first - taps.first, own.end - own.first), taps.staged,
                      is_direct ? view : own.in_one_row());
        }
    }

    template <class To>
    CK_DEVICE static void load_view(To to, size_t staged, ImageView view)
    {
        const size_t channels = view.is_only_padding() ? to.cols() : To::WIDTH;
        if (view.is_only_padding()) {
            const Side padding{1, UINT8_MAX, 0, 1, 1, 1};
            view = {static_cast<int64_t>(staged), padding, padding, 0, 0};
        }
        const size_t rows = view.covers_last_rows(to.rows()) ? to.rows() : next_multiple_of(to.rows(), FRACTAL);
        // A load writes a dense matrix, so part of a wider one takes a load for each band.
        const size_t most = to.at.pitch == to.dense_pitch() ? rows : FRACTAL;
        for (size_t first = 0; first < rows; first += most) {
            const Patches patches{view.down,
                                  view.across,
                                  channels,
                                  view.first_row + first,
                                  view.first_tap * To::WIDTH,
                                  min(most, rows - first),
                                  to.cols()};
            load_3d<To::TYPE, To::SPACE>(to.at.offset + first / FRACTAL * to.at.pitch, view.address, patches, false);
        }
    }
};

}  // namespace ck
