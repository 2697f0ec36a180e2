// Constants, type traits, and what a core knows about itself.
#pragma once

#include <cmath>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "simulator/intrinsics.h"

inline GM_ADDR GetSysWorkSpacePtr() { return catlass_sim_core()->systemWorkspace; }

namespace AscendC {

using ::GetSysWorkSpacePtr;
using ::int4b_t;

constexpr uint16_t ONE_BLK_SIZE = 32, ONE_BLOCK_SIZE = 32, ONE_REPEAT_BYTE_SIZE = 256;
constexpr int32_t BLOCK_CUBE = 16, DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1, DEFAULT_C0_SIZE = 32;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8, MAX_REPEAT_TIMES = 255, PAD_SIZE = 4;
constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16, K_MAX_DIM = 8;
constexpr uint64_t MASK_PLACEHOLDER = 0, MASK_PLACEHOLDER_LIST[2] = {};

enum DataType : uint8_t { DT_FLOAT = 0, DT_FLOAT16 = 1, DT_INT8 = 2, DT_INT32 = 3, DT_UINT8 = 4, DT_BF16 = 27 };

namespace Std {
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t, std::false_type, std::true_type;
using std::forward_as_tuple, std::get, std::make_tuple, std::tie, std::tuple, std::tuple_element, std::tuple_size;
using std::integral_constant, std::is_base_of, std::is_base_of_v, std::is_convertible, std::is_convertible_v;
using std::is_integral, std::is_integral_v, std::is_same, std::is_same_v, std::remove_cv_t, std::remove_reference_t;

template <typename T, typename... Choices>
constexpr bool is_one_of_v = (std::is_same_v<T, Choices> || ...);

template <typename T>
constexpr T min(T a, T b)
{
    return b < a ? b : a;
}

template <typename T>
constexpr T max(T a, T b)
{
    return a < b ? b : a;
}
}  // namespace Std

template <typename T, typename U>
using IsSameType = std::is_same<T, U>;

template <bool condition, typename T, typename U>
using Conditional = std::conditional<condition, T, U>;

template <typename T>
using PrimT = T;

template <typename T>
struct SizeOfBits {
    static constexpr uint32_t value = catlass_sim::WIDTH<T>;
};

constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr uint32_t GetVecLen() { return catlass_sim::REPEAT_BYTES; }
constexpr int16_t GetDataBlockSizeInBytes() { return catlass_sim::BLOCK_BYTES; }

inline float ToFloat(bfloat16_t value) { return value; }
inline bfloat16_t ToBfloat16(float value) { return value; }

inline int64_t GetBlockNum() { return get_block_num(); }
inline int64_t GetSubBlockIdx() { return get_subblockid(); }
inline int64_t GetSubBlockNum() { return get_subblockdim(); }
inline int64_t GetTaskRation() { return get_subblockdim(); }
inline int64_t GetTaskRatio() { return get_subblockdim(); }
inline int64_t GetBlockIdx() { return get_block_idx() * get_subblockdim() + get_subblockid(); }

// The user's part of a workspace follows the system's.
inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) { return workspace + catlass_sim::SYSTEM_WORKSPACE_BYTES; }
inline void SetSysWorkSpace(GM_ADDR workspace) { catlass_sim_core()->systemWorkspace = workspace; }
inline void SetSysWorkspace(GM_ADDR workspace) { SetSysWorkSpace(workspace); }

inline void InitSocState() { catlass_sim::OwnRegisters() = {}; }

// Bit 48 is 0 if a float that is too large becomes the largest, and NaN becomes zero.
template <int8_t startBit, int8_t endBit>
void SetCtrlSpr(int64_t value)
{
    static_assert(startBit == 48 && endBit == 48, "of the control register, the simulator has only bit 48");
    catlass_sim::OwnRegisters().saturates = value == 0;
}

template <int8_t startBit, int8_t endBit>
int64_t GetCtrlSpr()
{
    static_assert(startBit == 48 && endBit == 48, "of the control register, the simulator has only bit 48");
    return catlass_sim::OwnRegisters().saturates ? 0 : 1;
}

inline void ICachePreLoad(int64_t length) { icache_preload(length); }

[[noreturn]] inline void Trap(CATLASS_SIM_SITE) { trap(site); }

}  // namespace AscendC
