// The intrinsics that the vendor's compiler knows without any header. A pointer into a buffer is its offset.
#pragma once

#include <cstdint>

#include "simulator/instructions.h"
#include "simulator/language.h"

// In the simulator's order of pipes.
enum pipe_t : uint8_t { PIPE_S, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_M, PIPE_V, PIPE_FIX, PIPE_ALL };
enum event_t : uint8_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };
enum QuantMode_t : uint8_t {
    NoQuant,
    F322F16,
    F322BF16,
    DEQF16,
    VDEQF16,
    QF322B8_PRE,
    VQF322B8_PRE,
    REQ8,
    VREQ8,
    QF322FP8_PRE,
};

namespace catlass_sim {

// The vendor's calls skip a flag or a barrier of a pipe that the core lacks.
inline bool HasPipe(pipe_t pipe)
{
    const bool isOfCube = pipe == PIPE_MTE1 || pipe == PIPE_M || pipe == PIPE_FIX;
    return catlass_sim_core()->isVector ? !isOfCube : pipe != PIPE_V;
}

inline void IssueFlag(Op op, pipe_t from, pipe_t to, uint32_t id)
{
    if (!HasPipe(from) || !HasPipe(to)) {
        return;
    }
    if (from != to) {
        Issue(op, from, to, id);
    } else if (op == Op::WaitFlag) {
        Issue(Op::Barrier, to);
    }
}

inline Blocks InUb(const void* pointer, uint32_t blockStride, uint32_t repeatStride)
{
    return {reinterpret_cast<uintptr_t>(pointer), blockStride, repeatStride};
}

}  // namespace catlass_sim

// They are no templates, so that they clash with none of a program's own.
#define CATLASS_SIM_EXTREMES(T)                         \
    constexpr T min(T a, T b) { return b < a ? b : a; } \
    constexpr T max(T a, T b) { return a < b ? b : a; }
CATLASS_SIM_EXTREMES(int32_t)
CATLASS_SIM_EXTREMES(uint32_t)
CATLASS_SIM_EXTREMES(int64_t)
CATLASS_SIM_EXTREMES(uint64_t)
#undef CATLASS_SIM_EXTREMES

inline int64_t get_block_idx() { return catlass_sim_core()->block; }
inline int64_t get_block_num() { return catlass_sim_core()->blocks; }
inline int64_t get_subblockid() { return catlass_sim_core()->lane; }
inline int64_t get_subblockdim() { return catlass_sim_core()->isVector ? catlass_sim_core()->lanes : 1; }

inline void set_flag(pipe_t from, pipe_t to, uint32_t id, CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::IssueFlag(catlass_sim::Op::SetFlag, from, to, id);
}

inline void wait_flag(pipe_t from, pipe_t to, uint32_t id, CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::IssueFlag(catlass_sim::Op::WaitFlag, from, to, id);
}

inline void pipe_barrier(pipe_t pipe, CATLASS_SIM_SITE)
{
    site.Mark();
    if (pipe != PIPE_S && catlass_sim::HasPipe(pipe)) {
        catlass_sim::Issue(catlass_sim::Op::Barrier, pipe == PIPE_ALL ? PIPE_S : pipe);
    }
}

// The message has the mode in bits 4 and 5, and the flag from bit 8.
inline void ffts_cross_core_sync(pipe_t pipe, uint64_t message, CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::Issue(catlass_sim::Op::Signal, pipe, message >> 4U & 3U, message >> 8U);
}

// On A2 it stops all issue, whatever the pipe.
inline void wait_flag_dev(uint64_t id, pipe_t pipe = PIPE_S, CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::Issue(catlass_sim::Op::Await, catlass_sim::HasPipe(pipe) && pipe != PIPE_ALL ? pipe : PIPE_S, id);
}

// The simulator's counters are not in memory, so they have no address to set.
inline void set_ffts_base_addr(uint64_t /*address*/) {}

// The simulator has no instruction cache.
inline void icache_preload(int64_t /*length*/) {}

inline void set_mask_count() { catlass_sim::OwnRegisters().maskIsCount = true; }
inline void set_mask_norm() { catlass_sim::OwnRegisters().maskIsCount = false; }
inline void set_atomic_none() { catlass_sim::OwnRegisters().atomic = catlass_sim::Atomic::Off; }

inline void set_vector_mask(uint64_t high, uint64_t low)
{
    catlass_sim::OwnRegisters().mask[0] = low;
    catlass_sim::OwnRegisters().mask[1] = high;
}

[[noreturn]] inline void trap(CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim_refuse(catlass_sim::Fault::Aborted, "the kernel traps");
}

#define CATLASS_SIM_COPY(name, target, source)                                                                         \
    inline void name(void* dst, const void* src, uint8_t /*sid*/, uint16_t nBurst, uint16_t lenBurst, uint16_t srcGap, \
                     uint16_t dstGap, CATLASS_SIM_SITE)                                                                \
    {                                                                                                                  \
        using namespace catlass_sim;                                                                                   \
        site.Mark();                                                                                                   \
        CopyBlocks({Memory::target, reinterpret_cast<uintptr_t>(dst)},                                                 \
                   {Memory::source, reinterpret_cast<uintptr_t>(src)}, {nBurst, lenBurst, srcGap, dstGap});            \
    }
CATLASS_SIM_COPY(copy_gm_to_ubuf, UB, GM)
CATLASS_SIM_COPY(copy_ubuf_to_gm, GM, UB)
CATLASS_SIM_COPY(copy_ubuf_to_ubuf, UB, UB)
CATLASS_SIM_COPY(copy_cbuf_to_gm, GM, L1)
#undef CATLASS_SIM_COPY

#define CATLASS_SIM_UNARY(name, math)                                                                 \
    template <typename T>                                                                             \
    void name(T* dst, const T* src, uint8_t repeat, uint16_t dstBlockStride, uint16_t srcBlockStride, \
              uint16_t dstRepeatStride, uint16_t srcRepeatStride, CATLASS_SIM_SITE)                   \
    {                                                                                                 \
        using namespace catlass_sim;                                                                  \
        site.Mark();                                                                                  \
        Compute(Math::math, NumberOf<T>(), repeat, InUb(dst, dstBlockStride, dstRepeatStride),        \
                InUb(src, srcBlockStride, srcRepeatStride));                                          \
    }
CATLASS_SIM_UNARY(vabs, Abs)
CATLASS_SIM_UNARY(vexp, Exp)
CATLASS_SIM_UNARY(vln, Ln)
CATLASS_SIM_UNARY(vsqrt, Sqrt)
CATLASS_SIM_UNARY(vrelu, Relu)
#undef CATLASS_SIM_UNARY

#define CATLASS_SIM_BINARY(name, math)                                                                               \
    template <typename T>                                                                                            \
    void name(T* dst, const T* src0, const T* src1, uint8_t repeat, uint8_t dstBlockStride, uint8_t src0BlockStride, \
              uint8_t src1BlockStride, uint8_t dstRepeatStride, uint8_t src0RepeatStride, uint8_t src1RepeatStride,  \
              CATLASS_SIM_SITE)                                                                                      \
    {                                                                                                                \
        using namespace catlass_sim;                                                                                 \
        site.Mark();                                                                                                 \
        Compute(Math::math, NumberOf<T>(), repeat, InUb(dst, dstBlockStride, dstRepeatStride),                       \
                InUb(src0, src0BlockStride, src0RepeatStride), InUb(src1, src1BlockStride, src1RepeatStride));       \
    }
CATLASS_SIM_BINARY(vadd, Add)
CATLASS_SIM_BINARY(vsub, Sub)
CATLASS_SIM_BINARY(vmul, Mul)
CATLASS_SIM_BINARY(vdiv, Div)
CATLASS_SIM_BINARY(vmax, Max)
CATLASS_SIM_BINARY(vmin, Min)
#undef CATLASS_SIM_BINARY
