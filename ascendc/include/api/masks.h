// The vector unit's mask, and the ways in which a call gives it.
#pragma once

#include <cstdint>
#include <type_traits>

#include "api/parameters.h"
#include "api/tensors.h"

namespace catlass_sim {

// A call's `mask`: the first so many elements of a repeat, or two words of bits with the low one first.
class Mask {
public:
    template <typename T, typename = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>>
    Mask(T count) : count(count)
    {
    }

    Mask(const uint64_t* bits) : bits(bits) {}

    void Set() const
    {
        const auto first = [](uint64_t lanes) { return lanes >= 64 ? UINT64_MAX : (uint64_t{1} << lanes) - 1; };
        if (bits != nullptr) {
            set_vector_mask(bits[1], bits[0]);
        } else if (OwnRegisters().maskIsCount) {
            set_vector_mask(0, count);
        } else {
            set_vector_mask(count > 64 ? first(count - 64) : 0, first(count));
        }
    }

private:
    uint64_t count = 0;
    const uint64_t* bits = nullptr;
};

template <bool isSetMask>
void Begin(Site site, Mask mask)
{
    site.Mark();
    if (isSetMask) {
        mask.Set();
    }
}

// Counter mode for as long as it lives. Afterwards every lane is on, as the vendor's calls leave it.
template <bool isSetMask = true>
class Counted {
public:
    explicit Counted(uint64_t count)
    {
        if (isSetMask) {
            set_mask_count();
            set_vector_mask(0, count);
        }
    }

    Counted(const Counted&) = delete;
    Counted& operator=(const Counted&) = delete;

    ~Counted()
    {
        if (isSetMask) {
            set_mask_norm();
            set_vector_mask(UINT64_MAX, UINT64_MAX);
        }
    }
};

template <typename T>
Blocks Operand(const AscendC::LocalTensor<T>& tensor, uint32_t blockStride = 1, uint32_t repeatStride = 8)
{
    Require(tensor.Address().memory == Memory::UB, "a vector call takes tensors in UB", Fault::IllegalPath);
    return {tensor.Address().at, blockStride, repeatStride};
}

template <typename T>
constexpr uint32_t LANES = 8 * REPEAT_BYTES / WIDTH<T>;

}  // namespace catlass_sim

namespace AscendC {

enum class MaskMode : uint8_t { NORMAL, COUNTER };

inline void SetMaskCount() { set_mask_count(); }
inline void SetMaskNorm() { set_mask_norm(); }
inline void ResetMask() { set_vector_mask(UINT64_MAX, UINT64_MAX); }

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(uint64_t maskHigh, uint64_t maskLow)
{
    set_vector_mask(maskHigh, maskLow);
}

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t len)
{
    if (mode == MaskMode::COUNTER) {
        set_vector_mask(0, len);
    } else {
        catlass_sim::Mask(len).Set();
    }
}

}  // namespace AscendC
