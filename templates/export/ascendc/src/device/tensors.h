// Ascend C's own types for a kernel's types, buffers and addresses.
#pragma once

#include "chip.h"
#include "global.h"
#include "local.h"

namespace ck {

// A type of the same width, for instructions that only move bits.
template <TypeId T>
using Unsigned = std::conditional_t<BITS<T> <= 8, uint8_t, std::conditional_t<BITS<T> == 16, uint16_t, uint32_t>>;

template <TypeId T>
struct ElementOf {
    using Type = Unsigned<T>;
};

#define CK_ELEMENT(id, type)       \
    template <>                    \
    struct ElementOf<TypeId::id> { \
        using Type = type;         \
    }
CK_ELEMENT(F16, half);
CK_ELEMENT(Bf16, bfloat16_t);
CK_ELEMENT(F32, float);
CK_ELEMENT(Hf32, float);
CK_ELEMENT(I4, AscendC::int4b_t);
CK_ELEMENT(I8, int8_t);
CK_ELEMENT(I16, int16_t);
CK_ELEMENT(I32, int32_t);
#if CK_IS_950
CK_ELEMENT(F8e4m3, fp8_e4m3fn_t);
CK_ELEMENT(F8e5m2, fp8_e5m2_t);
CK_ELEMENT(F4e2m1, fp4x2_e2m1_t);
CK_ELEMENT(E8m0, fp8_e8m0_t);
#endif
#undef CK_ELEMENT

template <TypeId T>
using Element = typename ElementOf<T>::Type;

// A type of the same width that all of the cube's copies and loads take. Two of i4 pass as one byte.
template <TypeId T>
using Moved = std::conditional_t<BITS<T> <= 8, int8_t, std::conditional_t<BITS<T> == 16, half, float>>;

CK_HOST_DEVICE constexpr AscendC::TPosition position_of(SpaceId space)
{
    switch (space) {
        case SpaceId::L1: return AscendC::TPosition::A1;
        case SpaceId::L0a: return AscendC::TPosition::A2;
        case SpaceId::L0b: return AscendC::TPosition::B2;
        case SpaceId::L0c: return AscendC::TPosition::CO1;
        case SpaceId::BiasTable: return AscendC::TPosition::C2;
        case SpaceId::Ub: break;
    }
    return AscendC::TPosition::VECCALC;
}

// A tensor from an address to the end of its buffer. The instructions say how much of it they touch.
template <class Type, SpaceId S = SpaceId::Ub>
CK_DEVICE AscendC::LocalTensor<Type> local_at(size_t offset)
{
    constexpr bool is_fp4 = IS_950 && std::is_same_v<Type, Element<TypeId::F4e2m1>>;
    constexpr size_t bits = is_fp4 || std::is_same_v<Type, AscendC::int4b_t> ? 4 : 8 * sizeof(Type);
    return AscendC::LocalTensor<Type>(position_of(S), offset, (capacity_of(S) - offset) * 8 / bits);
}

template <class Matrix>
CK_DEVICE AscendC::LocalTensor<Element<Matrix::TYPE>> tensor_of(Matrix matrix)
{
    return local_at<Element<Matrix::TYPE>, Matrix::SPACE>(matrix.at.offset);
}

template <class Type>
CK_DEVICE AscendC::GlobalTensor<Type> global_at(GM_ADDR address)
{
    AscendC::GlobalTensor<Type> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ Type*>(address));
    return tensor;
}

}  // namespace ck
