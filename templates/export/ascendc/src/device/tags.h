// Types, buffers, layouts and pipes. Each constant has a C++ type of its own, so that passing one to a
// function chooses the instructions at compile time.
#pragma once

#include "basics.h"

namespace ck {

template <auto VALUE>
struct Fixed {
    CK_HOST_DEVICE constexpr operator decltype(VALUE)() const { return VALUE; }
};

// The last four only occur inside calls.
enum class TypeId : uint8_t { F16, Bf16, F32, Hf32, F8e4m3, F8e5m2, I8, I4, I32, F4e2m1, E8m0, U8, I16, U16, U32 };
enum class SpaceId : uint8_t { L1, L0a, L0b, L0c, BiasTable, Ub };
enum class LayoutId : uint8_t { Rows, Zn, Nz, Zz };
enum class PipeId : uint8_t { Scalar, Mte1, Mte2, Mte3, Cube, Vector, Fixpipe, None };
// In the order of the modes of CrossCoreSetFlag.
enum class PeersId : uint8_t { All, Siblings, Partners };

namespace DType {
constexpr Fixed<TypeId::F16> F16{};
constexpr Fixed<TypeId::Bf16> Bf16{};
constexpr Fixed<TypeId::F32> F32{};
constexpr Fixed<TypeId::Hf32> Hf32{};
constexpr Fixed<TypeId::F8e4m3> F8e4m3{};
constexpr Fixed<TypeId::F8e5m2> F8e5m2{};
constexpr Fixed<TypeId::I8> I8{};
constexpr Fixed<TypeId::I4> I4{};
constexpr Fixed<TypeId::I32> I32{};
constexpr Fixed<TypeId::F4e2m1> F4e2m1{};
constexpr Fixed<TypeId::E8m0> E8m0{};
}  // namespace DType

namespace Space {
constexpr Fixed<SpaceId::L1> L1{};
constexpr Fixed<SpaceId::L0a> L0a{};
constexpr Fixed<SpaceId::L0b> L0b{};
constexpr Fixed<SpaceId::L0c> L0c{};
constexpr Fixed<SpaceId::BiasTable> BiasTable{};
constexpr Fixed<SpaceId::Ub> Ub{};
}  // namespace Space

namespace Layout {
constexpr Fixed<LayoutId::Rows> Rows{};
constexpr Fixed<LayoutId::Zn> Zn{};
constexpr Fixed<LayoutId::Nz> Nz{};
constexpr Fixed<LayoutId::Zz> Zz{};
}  // namespace Layout

namespace Pipe {
constexpr Fixed<PipeId::Scalar> Scalar{};
constexpr Fixed<PipeId::Mte1> Mte1{};
constexpr Fixed<PipeId::Mte2> Mte2{};
constexpr Fixed<PipeId::Mte3> Mte3{};
constexpr Fixed<PipeId::Cube> Cube{};
constexpr Fixed<PipeId::Vector> Vector{};
constexpr Fixed<PipeId::Fixpipe> Fixpipe{};
}  // namespace Pipe

namespace Peers {
constexpr Fixed<PeersId::All> All{};
constexpr Fixed<PeersId::Siblings> Siblings{};
constexpr Fixed<PeersId::Partners> Partners{};
}  // namespace Peers

// `Either` is row-major or column-major, as only the running kernel knows.
enum class Order : uint8_t { RowMajor, ColMajor, Zn, Nz, Either };
// With the values of `unitFlag`.
enum class UnitFlag : uint8_t { Off = 0, Hold = 2, Pass = 3 };
enum class Activation : uint8_t { Identity, Relu };
enum class Atomic : uint8_t { Off, Add, Max, Min };

CK_HOST_DEVICE constexpr size_t bits_of(TypeId type)
{
    switch (type) {
        case TypeId::F4e2m1:
        case TypeId::I4: return 4;
        case TypeId::E8m0:
        case TypeId::F8e4m3:
        case TypeId::F8e5m2:
        case TypeId::I8:
        case TypeId::U8: return 8;
        case TypeId::F16:
        case TypeId::Bf16:
        case TypeId::I16:
        case TypeId::U16: return 16;
        case TypeId::F32:
        case TypeId::Hf32:
        case TypeId::I32:
        case TypeId::U32: break;
    }
    return 32;
}

template <TypeId T>
constexpr size_t BITS = bits_of(T);

// The elements in 32 bytes.
template <TypeId T>
constexpr size_t PER_BLOCK = 8 * BLOCK / BITS<T>;

template <TypeId T>
CK_HOST_DEVICE constexpr size_t bytes_of(size_t elements)
{
    return BITS<T> < 8 ? (elements + 1) / 2 : elements * (BITS<T> / 8);
}

template <auto VALUE, auto... CHOICES>
constexpr bool IS_ONE_OF = ((VALUE == CHOICES) || ...);

}  // namespace ck
