// Comparisons. The chip writes a bit for each element, and a second instruction selects by the bits.
#pragma once

#include "transposes.h"

namespace ck {

class Comparisons : public Transposes {
protected:
    // `yes` where the relation holds between `x` and `y`, else `no`.
    template <AscendC::CMPMODE RELATION, TypeId T>
    CK_DEVICE void choose(Rows<T> to, Rows<T> x, Rows<T> y, Rows<T> yes, Rows<T> no)
    {
        use_saturation(false);
        flatten(to, x, y, yes, no);
        const size_t widest = max(max(to.pitch, max(x.pitch, y.pitch)), max(yes.pitch, no.pitch));
        const Mask all = Mask::first(REPEAT_LANES<T>);
        for (size_t part = 0; part < 2; ++part) {
            const Sweep sweep = Sweep::over(to, widest, REPEAT_LANES<T>, true, part == 1);
            const Blocks operands[] = {sweep.through(to), sweep.through(x), sweep.through(y), sweep.through(yes),
                                       sweep.through(no)};
            // A comparison ignores its mask, so it must not run on a source that ends within a repeat.
            const bool is_partial = sweep.mask.words[0] != all.words[0] || sweep.mask.words[1] != all.words[1];
            const size_t most = max(room() / (BLOCK + (is_partial ? 2 * REPEAT_BYTES : 0)), 1);
            for (size_t start = 0; start < sweep.repeats; start += MOST_REPEATS) {
                const size_t end = min(start + MOST_REPEATS, sweep.repeats);
                for (size_t index = 0; index < sweep.instructions; ++index) {
                    for (size_t first = start; first < end; first += most) {
                        const Scope scope(*this);
                        const uint8_t repeats = min(most, end - first);
                        Blocks left = operands[1].from(first, index), right = operands[2].from(first, index);
                        if (is_partial) {
                            left = in_whole_repeats<T>(left, sweep.mask, repeats);
                            right = in_whole_repeats<T>(right, sweep.mask, repeats);
                        }
                        const size_t bits = compare<RELATION, T>(left, right, sweep.mask, repeats);
                        select<T>(operands[0].from(first, index), bits, operands[3].from(first, index),
                                  operands[4].from(first, index), sweep.mask, repeats);
                    }
                }
            }
        }
    }

private:
    template <TypeId T>
    CK_DEVICE Blocks in_whole_repeats(Blocks source, Mask mask, uint8_t repeats)
    {
        if (source.block_stride == 0 && source.repeat_stride == 0) {
            return source;
        }
        const Blocks whole{take_scratch<TypeId::U8>(repeats, REPEAT_BYTES).offset, 1, REPEAT_BLOCKS, 0};
        issue<Math::Max, T, T>(whole, source, source, 0, mask, repeats);
        AscendC::PipeBarrier<PIPE_V>();
        return whole;
    }

    // Gives the address of the bits.
    template <AscendC::CMPMODE RELATION, TypeId T>
    CK_DEVICE size_t compare(Blocks x, Blocks y, Mask mask, uint8_t repeats)
    {
        const size_t bits = take_scratch<TypeId::U8>(repeats, BLOCK).offset;
        const AscendC::BinaryRepeatParams strides(1, x.block_stride, y.block_stride, REPEAT_BLOCKS, x.repeat_stride,
                                                  y.repeat_stride);
        AscendC::Compare(local_at<uint8_t>(bits), local_at<Element<T>>(x.offset), local_at<Element<T>>(y.offset),
                         RELATION, mask.words, repeats, strides);
        AscendC::PipeBarrier<PIPE_V>();
        return bits;
    }

    template <TypeId T>
    CK_DEVICE static void select(Blocks to, size_t bits, Blocks yes, Blocks no, Mask mask, uint8_t repeats)
    {
        const AscendC::BinaryRepeatParams strides(to.block_stride, yes.block_stride, no.block_stride, to.repeat_stride,
                                                  yes.repeat_stride, no.repeat_stride);
        AscendC::Select(local_at<Element<T>>(to.offset), local_at<uint8_t>(bits), local_at<Element<T>>(yes.offset),
                        local_at<Element<T>>(no.offset), AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE, mask.words, repeats,
                        strides);
        AscendC::PipeBarrier<PIPE_V>();
    }
};

}  // namespace ck
