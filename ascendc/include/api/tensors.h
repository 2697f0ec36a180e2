// Tensors in global memory and in a core's buffers.
#pragma once

#include <algorithm>
#include <cstdint>

#include "api/basics.h"

namespace AscendC {

enum class TPosition : uint8_t {
    GM,
    A1,
    A2,
    B1,
    B2,
    C1,
    C2,
    CO1,
    CO2,
    VECIN,
    VECOUT,
    VECCALC,
    C2PIPE2GM,
    MAX,
    LCM = VECCALC,
};
using QuePosition = TPosition;
enum class Hardware : uint8_t { GM, L1, L0A, L0B, L0C, BIAS, FIXBUF, UB };
enum class CacheMode : uint8_t { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };
enum class CacheRwMode : uint8_t { READ = 1, WRITE, RW };
enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC };

constexpr catlass_sim::Memory MemoryOf(TPosition position)
{
    using catlass_sim::Memory;
    switch (position) {
        case TPosition::GM:
        case TPosition::CO2: return Memory::GM;
        case TPosition::A1:
        case TPosition::B1:
        case TPosition::C1: return Memory::L1;
        case TPosition::A2: return Memory::L0A;
        case TPosition::B2: return Memory::L0B;
        case TPosition::C2: return Memory::BT;
        case TPosition::CO1: return Memory::L0C;
        case TPosition::C2PIPE2GM: return Memory::FB;
        case TPosition::VECIN:
        case TPosition::VECOUT:
        case TPosition::VECCALC:
        case TPosition::MAX: break;
    }
    return Memory::UB;
}

struct ShapeInfo {
    ShapeInfo() = default;

    ShapeInfo(uint8_t shapeDim, const uint32_t* shape, DataFormat dataFormat = DataFormat::ND)
        : shapeDim(shapeDim), dataFormat(dataFormat)
    {
        std::copy_n(shape, std::min<int32_t>(shapeDim, K_MAX_DIM), this->shape);
    }

    uint8_t shapeDim = 0;
    uint32_t shape[K_MAX_DIM] = {};
    DataFormat dataFormat = DataFormat::ND;
};

struct Never {};

// What `tensor(index)` gives: an element to read or to assign.
template <typename T>
class Element {
public:
    explicit Element(catlass_sim::Address address) : address(address) {}
    Element(const Element&) = default;

    operator T() const { return catlass_sim::ReadScalar<T>(address); }

    // C++ would not go on from a half to a float by itself.
    operator std::conditional_t<std::is_class_v<T>, float, Never>() const
    {
        return catlass_sim::ReadScalar<T>(address);
    }

    Element& operator+=(T value) { return *this = operator T() + value; }
    Element& operator-=(T value) { return *this = operator T() - value; }
    Element& operator*=(T value) { return *this = operator T() * value; }
    Element& operator/=(T value) { return *this = operator T() / value; }

    Element& operator=(T value)
    {
        catlass_sim::WriteScalar(address, value);
        return *this;
    }

    Element& operator=(const Element& other)  // NOLINT(bugprone-unhandled-self-assignment): it copies the value
    {
        return *this = other.operator T();
    }

private:
    catlass_sim::Address address;
};

template <typename T>
class LocalTensor {
public:
    using PrimType = T;

    LocalTensor() = default;

    LocalTensor(TPosition position, uint32_t address, uint32_t tileSize)
        : position(position), offset(address), bytes(catlass_sim::BytesOf<T>(tileSize))
    {
    }

    LocalTensor operator[](uint32_t index) const
    {
        LocalTensor rest = *this;
        rest.offset += catlass_sim::BytesOf<T>(index);
        rest.bytes -= std::min<uint32_t>(bytes, catlass_sim::BytesOf<T>(index));
        return rest;
    }

    template <typename U>
    LocalTensor<U> ReinterpretCast() const
    {
        return {position, offset, static_cast<uint32_t>(uint64_t{8} * bytes / catlass_sim::WIDTH<U>)};
    }

    T GetValue(uint32_t index, CATLASS_SIM_SITE) const { return operator()(index, site).operator T(); }
    void SetValue(uint32_t index, T value, CATLASS_SIM_SITE) const { operator()(index, site) = value; }

    Element<T> operator()(uint32_t index, CATLASS_SIM_SITE) const
    {
        site.Mark();
        return Element<T>((*this)[index].Address());
    }

    uint32_t GetSize() const { return uint64_t{8} * bytes / catlass_sim::WIDTH<T>; }
    uint32_t GetLength() const { return bytes; }
    void SetSize(uint32_t size) { bytes = catlass_sim::BytesOf<T>(size); }
    void SetBufferLen(uint32_t length) { bytes = length; }
    int32_t GetPosition() const { return static_cast<int32_t>(position); }
    uint64_t GetPhyAddr(uint32_t index = 0) const { return (*this)[index].offset; }

    CATLASS_SIM_LACKS(SetAddr)

    catlass_sim::Address Address() const
    {
        catlass_sim::Require(position != TPosition::MAX, "a LocalTensor is used before it is given a buffer");
        return {MemoryOf(position), offset};
    }

private:
    TPosition position = TPosition::MAX;
    uint32_t offset = 0;
    uint32_t bytes = 0;
};

template <typename T>
class GlobalTensor {
public:
    using PrimType = T;

    void SetGlobalBuffer(T* buffer, uint64_t bufferSize = 0)
    {
        start = reinterpret_cast<uint8_t*>(const_cast<std::remove_cv_t<T>*>(buffer));
        size = bufferSize;
    }

    GlobalTensor operator[](uint64_t index) const
    {
        GlobalTensor rest = *this;
        rest.start += catlass_sim::BytesOf<T>(index);
        rest.size -= std::min(size, index);
        return rest;
    }

    template <typename U>
    GlobalTensor<U> ReinterpretCast() const
    {
        GlobalTensor<U> other;
        other.SetGlobalBuffer(reinterpret_cast<U*>(start), size * catlass_sim::WIDTH<T> / catlass_sim::WIDTH<U>);
        return other;
    }

    T GetValue(uint64_t index, CATLASS_SIM_SITE) const { return operator()(index, site).operator T(); }
    void SetValue(uint64_t index, T value, CATLASS_SIM_SITE) const { operator()(index, site) = value; }

    Element<T> operator()(uint64_t index, CATLASS_SIM_SITE) const
    {
        site.Mark();
        return Element<T>((*this)[index].Address());
    }

    uint64_t GetSize() const { return size; }
    T* GetPhyAddr(uint64_t index = 0) const { return reinterpret_cast<T*>((*this)[index].start); }

    // A hint, which changes no value. The timing model does not take it.
    template <CacheRwMode rwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode /*mode*/)
    {
    }

    catlass_sim::Address Address() const { return catlass_sim::InGlobalMemory(start); }

private:
    uint8_t* start = nullptr;
    uint64_t size = 0;
};

// Hands out one buffer from its start.
template <Hardware hardware = Hardware::UB>
class LocalMemAllocator {
public:
    uint32_t GetCurAddr() const { return next; }

    template <TPosition position, typename T>
    LocalTensor<T> Alloc(uint32_t tileSize)
    {
        static_assert(static_cast<Hardware>(MemoryOf(position)) == hardware, "the position is in another buffer");
        const LocalTensor<T> tensor(position, next, tileSize);
        next += AlignUp(tensor.GetLength(), ONE_BLK_SIZE);
        return tensor;
    }

    template <TPosition position, typename T, uint32_t tileSize>
    LocalTensor<T> Alloc()
    {
        return Alloc<position, T>(tileSize);
    }

    template <typename T>
    LocalTensor<T> Alloc(uint32_t tileSize)
    {
        using P = TPosition;
        constexpr P usual[] = {P::GM, P::A1, P::A2, P::B2, P::CO1, P::C2, P::C2PIPE2GM, P::VECCALC};
        return Alloc<usual[static_cast<size_t>(hardware)], T>(tileSize);
    }

    template <typename T, uint32_t tileSize>
    LocalTensor<T> Alloc()
    {
        return Alloc<T>(tileSize);
    }

private:
    uint32_t next = 0;
};

}  // namespace AscendC
