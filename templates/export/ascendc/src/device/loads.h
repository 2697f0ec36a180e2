// The loads from L1 to L0A, L0B and the bias table.
#pragma once

#include "tensors.h"

namespace ck {

// One side of an image, and how a filter moves along it.
struct Side {
    CK_DEVICE static Side plain(size_t size) { return {size, 0, 0, 1, 1, 1}; }
    CK_DEVICE size_t outputs() const { return (size + before + after - (filter - 1) * dilation - 1) / stride + 1; }

    // `before` and `after` are its padding.
    size_t size, before, after, filter, stride, dilation;
};

// The part of an image's patches that one 3-D load takes.
struct Patches {
    Side down, across;
    size_t channels, first_row, first_col, rows, cols;
};

class Loads {
public:
    // MTE1. It transposes fractals where the layouts ask for it, in whole squares.
    template <class To, class From>
    CK_DEVICE void load(To to, From from)
    {
        if constexpr (To::SPACE == SpaceId::BiasTable) {
            load_bias(to, from);
        } else if constexpr (!IS_OPERAND<To, From>) {
            CK_REFUSE();
        } else {
            mark_depth(to, false);
            if (!to.is_empty()) {
                load_fractals(to, from);
            }
        }
    }

protected:
    // Whether a load takes one matrix to the other.
    template <class To, class From>
    static constexpr bool IS_OPERAND =
        From::SPACE == SpaceId::L1&& IS_ONE_OF<From::LAYOUT, LayoutId::Zn, LayoutId::Nz>&& To::TYPE == From::TYPE &&
        (To::SPACE == SpaceId::L0a ? To::LAYOUT == (IS_950 ? LayoutId::Zn : LayoutId::Zz)
                                   : To::SPACE == SpaceId::L0b && To::LAYOUT == LayoutId::Nz);

    // A transposing load of f32 rounds k up to 16 in A2's L0A, and the Mmad has to say so.
    template <class Matrix>
    static constexpr bool MAY_ROUND_DEPTH = Matrix::LAYOUT == LayoutId::Zz&& BITS<Matrix::TYPE> == 32;

    template <class Matrix>
    CK_DEVICE void mark_depth(Matrix matrix, bool is_rounded)
    {
        if constexpr (MAY_ROUND_DEPTH<Matrix>) {
            const size_t fractal = matrix.at.offset / FRACTAL_BYTES;
            uint64_t& word = rounded_depths[fractal / 64 % 2];
            word = (word & ~(uint64_t{1} << fractal % 64)) | uint64_t{is_rounded} << fractal % 64;
        }
    }

    template <class Matrix>
    CK_DEVICE bool has_rounded_depth(Matrix matrix) const
    {
        const size_t fractal = matrix.at.offset / FRACTAL_BYTES;
        return MAY_ROUND_DEPTH<Matrix> && (rounded_depths[fractal / 64 % 2] >> fractal % 64 & 1U) != 0;
    }

    template <class To, class From>
    CK_DEVICE void load_fractals(To to, From from)
    {
        constexpr bool transposes = (From::LAYOUT == LayoutId::Nz) != (To::LAYOUT == LayoutId::Nz);
        constexpr size_t bits = BITS<To::TYPE>;
        if constexpr (transposes && bits == 32) {
            if constexpr (IS_950) {
                if (from.lines() % FRACTAL == 0 && from.length() % FRACTAL == 0) {
                    return load_rectangle<true>(to, from);
                }
            }
            load_words(to, from);
        } else if constexpr (transposes && To::TYPE == TypeId::I4 && (IS_950 || To::SPACE == SpaceId::L0a)) {
            CK_REFUSE();
        } else if constexpr (transposes && bits < 16) {
            load_narrow_squares(to, from);
        } else if constexpr (IS_950) {
            load_rectangle<transposes>(to, from);
        } else {
            load_2d<transposes>(to, from);
        }
    }

    template <TypeId T, SpaceId TARGET>
    CK_DEVICE static void load_3d(size_t to, size_t from, const Patches& patches, bool transposes)
    {
        using Type = std::conditional_t<T == TypeId::I4, AscendC::int4b_t, Moved<T>>;
        AscendC::LoadData3DParamsV2<Type> params;
        params.padList[0] = patches.across.before;
        params.padList[1] = patches.across.after;
        params.padList[2] = patches.down.before;
        params.padList[3] = patches.down.after;
        params.l1H = patches.down.size;
        params.l1W = patches.across.size;
        params.channelSize = patches.channels;
        params.kExtension = patches.cols;
        params.mExtension = patches.rows;
        params.kStartPt = patches.first_col;
        params.mStartPt = patches.first_row;
        params.strideW = patches.across.stride;
        params.strideH = patches.down.stride;
        params.filterW = patches.across.filter % 256;
        params.filterH = patches.down.filter % 256;
        params.filterSizeW = patches.across.filter >= 256;
        params.filterSizeH = patches.down.filter >= 256;
        params.dilationFilterW = patches.across.dilation;
        params.dilationFilterH = patches.down.dilation;
        params.enTranspose = transposes;
        if constexpr (IS_950) {
            // There, the load has no default for its repeats.
            AscendC::SetLoadDataRepeat(AscendC::LoadDataRepeatParam());
        }
        AscendC::LoadData(local_at<Type, TARGET>(to), local_at<Type, SpaceId::L1>(from), params);
    }

private:
    // The most repeats or steps in one load, rounded down to whole squares of any type.
    static constexpr size_t MOST = 252;

    // The side of the squares in which a load transposes.
    template <class Matrix>
    static constexpr size_t SQUARE = max(FRACTAL, PER_BLOCK<Matrix::TYPE>);

    // One direction through a matrix: its fractals or squares, and the bytes from one to the next in the target
    // and in the source.
    struct Walk {
        size_t count, to, from;
    };

    // Repeats along the longer side of the matrix, in a loop along the other.
    template <bool TRANSPOSES, class To, class From>
    CK_DEVICE static void load_2d(To to, From from)
    {
        using Type = Moved<To::TYPE>;
        const Walk bands{div_ceil(to.lines(), FRACTAL), to.band_step(),
                         TRANSPOSES ? from.strip_step() : from.band_step()};
        const Walk strips{to.strips(), to.strip_step(), TRANSPOSES ? from.band_step() : from.strip_step()};
        const Walk repeats = bands.count > strips.count ? bands : strips;
        const Walk outer = bands.count > strips.count ? strips : bands;
        AscendC::LoadData2DParams params;
        params.srcStride = repeats.from / FRACTAL_BYTES;
        params.dstGap = repeats.to / FRACTAL_BYTES - 1;
        params.ifTranspose = TRANSPOSES;
        for (size_t first = 0; first < repeats.count; first += MOST) {
            params.repeatTimes = min(MOST, repeats.count - first);
            size_t target = to.at.offset + first * repeats.to, source = from.at.offset + first * repeats.from;
            for (size_t step = 0; step < outer.count; ++step, target += outer.to, source += outer.from) {
                AscendC::LoadData(local_at<Type, To::SPACE>(target), local_at<Type, SpaceId::L1>(source), params);
            }
        }
    }

    // The 950's load: one instruction, unless a side is too long for it.
    template <bool TRANSPOSES, class To, class From>
    CK_DEVICE static void load_rectangle(To to, From from)
    {
        using Type = std::conditional_t<To::TYPE == TypeId::F4e2m1, Element<To::TYPE>, Moved<To::TYPE>>;
        constexpr size_t width = From::WIDTH, side = TRANSPOSES ? SQUARE<From> : 1;
        const Walk bands{div_ceil(next_multiple_of(from.lines(), side), FRACTAL),
                         TRANSPOSES ? FRACTAL * to.at.pitch / width : FRACTAL_BYTES, FRACTAL_BYTES};
        const Walk strips{div_ceil(next_multiple_of(from.length(), side), width),
                          TRANSPOSES ? width * BLOCK : to.at.pitch, from.at.pitch};
        AscendC::LoadData2DParamsV2 params;
        params.srcStride = from.at.pitch / FRACTAL_BYTES;
        params.dstStride = to.at.pitch / FRACTAL_BYTES;
        params.ifTranspose = TRANSPOSES;
        for (size_t band = 0; band < bands.count; band += MOST) {
            params.mStep = min(MOST, bands.count - band);
            for (size_t strip = 0; strip < strips.count; strip += MOST) {
                params.kStep = min(MOST, strips.count - strip);
                AscendC::LoadData(local_at<Type, To::SPACE>(to.at.offset + band * bands.to + strip * strips.to),
                                  local_at<Type, SpaceId::L1>(from.at.offset + band * bands.from + strip * strips.from),
                                  params);
            }
        }
    }

    // A square is several bands of the target. Where the last squares have more bands than the matrix, their
    // surplus lands on the next strip, so they go first and the others overwrite it.
    template <class To, class From>
    CK_DEVICE static void load_narrow_squares(To to, From from)
    {
        constexpr size_t side = SQUARE<From>;
        const size_t lines = from.lines(), length = from.length();
        const bool is_even = To::LAYOUT == LayoutId::Zz || next_multiple_of(length, FRACTAL) % side == 0;
        const size_t whole = is_even ? length : length / side * side, together = whole > 0 ? lines : side;
        for (size_t first = 0; first < (is_even ? 0 : lines); first += together) {
            load_squares(to, from, first, whole, min(together, lines - first), length - whole);
            AscendC::PipeBarrier<PIPE_MTE1>();
        }
        if (whole > 0) {
            load_squares(to, from, 0, 0, lines, whole);
        }
    }

    // Some of the source's lines, and a part of each.
    template <class To, class From>
    CK_DEVICE static void load_squares(To to, From from, size_t first_line, size_t first, size_t lines, size_t length)
    {
        constexpr bool runs_down = From::LAYOUT == LayoutId::Nz;
        const size_t row = runs_down ? first : first_line, col = runs_down ? first_line : first;
        const size_t rows = runs_down ? length : lines, cols = runs_down ? lines : length;
        if constexpr (IS_950) {
            load_rectangle<true>(to.block(row, col, rows, cols), from.block(row, col, rows, cols));
        } else {
            load_with_transpose(to.block(row, col, rows, cols), from.block(row, col, rows, cols));
        }
    }

    // Repeats down each strip of the source, where squares follow each other.
    template <class To, class From>
    CK_DEVICE static void load_with_transpose(To to, From from)
    {
        using Type = std::conditional_t<To::TYPE == TypeId::I4, AscendC::int4b_t, int8_t>;
        const Walk down{to.strips(), to.strip_step(), SQUARE<From> * BLOCK};
        const Walk across{from.strips(), SQUARE<From> / FRACTAL * to.band_step(), from.at.pitch};
        AscendC::LoadData2dTransposeParams params;
        params.srcStride = 1;
        params.dstGap = to.strip_step() / FRACTAL_BYTES - 1;
        params.dstFracGap = to.band_step() / FRACTAL_BYTES - 1;
        for (size_t first = 0; first < down.count; first += MOST) {
            params.repeatTimes = min(MOST, down.count - first);
            size_t target = to.at.offset + first * down.to, source = from.at.offset + first * down.from;
            for (size_t step = 0; step < across.count; ++step, target += across.to, source += across.from) {
                AscendC::LoadDataWithTranspose(local_at<Type, To::SPACE>(target), local_at<Type, SpaceId::L1>(source),
                                               params);
            }
        }
    }

    // The two halves of a 32-bit square are in different strips, and only the 3-D load joins them.
    template <class To, class From>
    CK_DEVICE void load_words(To to, From from)
    {
        const size_t channels = from.strips() * From::WIDTH;
        const Patches all{Side::plain(1), Side::plain(from.at.pitch / BLOCK), channels, 0, 0, from.lines(), channels};
        load_3d<To::TYPE, To::SPACE>(to.at.offset, from.at.offset, all, To::SPACE == SpaceId::L0a);
        mark_depth(to, to.strips() % 2 != 0);
    }

    // The copy moves units of 64 bytes of the source, and widens a 16-bit type.
    template <class To, class From>
    CK_DEVICE static void load_bias(To to, From from)
    {
        constexpr bool widens = From::TYPE == TypeId::F16 || (From::TYPE == TypeId::Bf16 && IS_950);
        constexpr bool takes = To::TYPE == TypeId::F32 ? widens || From::TYPE == TypeId::F32
                                                       : To::TYPE == TypeId::I32 && From::TYPE == TypeId::I32;
        if constexpr (!takes || From::SPACE != SpaceId::L1) {
            CK_REFUSE();
        } else {
            // The 950 counts them in blocks.
            const size_t units = div_ceil(bytes_of<From::TYPE>(from.cols()), 2 * BLOCK);
            const AscendC::DataCopyParams params(1, IS_950 ? 2 * units : units, 0, 0);
            AscendC::DataCopy(local_at<Element<To::TYPE>, SpaceId::BiasTable>(to.at.offset),
                              local_at<Element<From::TYPE>, SpaceId::L1>(from.at.offset), params);
        }
    }

    // A bit for each fractal of L0A at which such a matrix starts.
    uint64_t rounded_depths[2] = {};
};

}  // namespace ck
