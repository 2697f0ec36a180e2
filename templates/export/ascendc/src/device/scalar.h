// The scalar unit's reads and writes, and what it looks up.
#pragma once

#include "numbers.h"
#include "tensors.h"

namespace ck {

class ScalarUnit {
public:
    // A cube core and its vector cores share one block.
    CK_DEVICE static size_t block()
    {
        if ASCEND_IS_AIV {
            return static_cast<size_t>(AscendC::GetBlockIdx()) / LANES;
        }
        return AscendC::GetBlockIdx();
    }

    CK_DEVICE static size_t lane()
    {
        if ASCEND_IS_AIV {
            return AscendC::GetSubBlockIdx();
        }
        return 0;
    }

    CK_DEVICE static size_t blocks() { return AscendC::GetBlockNum(); }
    CK_DEVICE static constexpr size_t lanes() { return LANES; }

    template <TypeId T, Order O>
    CK_DEVICE static size_t matrices(Global<T, O> first)
    {
        return first.at.stride == 0 ? 1 : first.at.matrices;
    }

    template <TypeId T, Order O>
    CK_DEVICE static Global<T, O> matrix(Global<T, O> first, size_t index)
    {
        first.at.start += index * first.at.stride;
        first.at.stride = 0;
        return first;
    }

    // A stack of dense zN matrices as one matrix, with the bytes of each as a column.
    template <TypeId T, Order O>
    CK_DEVICE static Global<T, Order::ColMajor> as_columns(Global<T, O> first)
    {
        GlobalPlace columns = first.at;
        columns.rows = first.lines() * first.strips() * PER_BLOCK<T>;
        columns.cols = matrices(first);
        columns.pitch = first.at.stride == 0 ? columns.rows : first.at.stride * 8 / BITS<T>;
        columns.stride = 0;
        return {columns};
    }

    CK_DEVICE static size_t index(Indices list, size_t at)
    {
        return reinterpret_cast<__gm__ uint32_t*>(list.start)[at * list.words];
    }

    template <class Matrix>
    CK_DEVICE static float read(Matrix from)
    {
        return value_from<Matrix::TYPE>(cell(from).GetValue(0));
    }

    template <class Matrix>
    CK_DEVICE static size_t read_index(Matrix from)
    {
        const uint32_t bits = cell(from).GetValue(0);
        return IS_INTEGER<Matrix::TYPE> ? bits : to_size(value_from<Matrix::TYPE>(bits));
    }

    template <class Matrix>
    CK_DEVICE static void write(Matrix to, float value)
    {
        const float rounded = IS_INTEGER<Matrix::TYPE> ? nearest_whole(value) : value;
        cell(to).SetValue(0, static_cast<Unsigned<Matrix::TYPE>>(bits_from<Matrix::TYPE>(rounded)));
    }

    template <TypeId T, Order O>
    CK_DEVICE static float read_global(Global<T, O> from)
    {
        return read(from);
    }

    template <TypeId T, Order O>
    CK_DEVICE static size_t read_global_index(Global<T, O> from)
    {
        return read_index(from);
    }

    template <TypeId T, Order O>
    CK_DEVICE static void write_global(Global<T, O> to, float value)
    {
        write(to, value);
    }

    CK_DEVICE static void flush_scalar_cache()
    {
        using AscendC::CacheLine;
        AscendC::DataCacheCleanAndInvalid<uint8_t, CacheLine::ENTIRE_DATA_CACHE, AscendC::DcciDst::CACHELINE_OUT>(
            global_at<uint8_t>(nullptr));
    }

private:
    template <TypeId T, Order O>
    CK_DEVICE static AscendC::GlobalTensor<Unsigned<T>> cell(Global<T, O> matrix)
    {
        return global_at<Unsigned<T>>(matrix.at.start);
    }

    template <class Matrix>
    CK_DEVICE static AscendC::LocalTensor<Unsigned<Matrix::TYPE>> cell(Matrix matrix)
    {
        return local_at<Unsigned<Matrix::TYPE>, Matrix::SPACE>(matrix.at.offset);
    }

    // From 2²³ on, f32 counts in ones.
    CK_DEVICE static float nearest_whole(float value)
    {
        const float shift = value < 0 ? -0x1p23F : 0x1p23F;
        return value / shift < 1 ? (value + shift) - shift : value;
    }
};

}  // namespace ck
