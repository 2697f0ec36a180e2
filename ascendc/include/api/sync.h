// Flags, barriers, synchronisation between cores, the scalar unit's cache, and atomics.
#pragma once

#include <cstdint>

#include "api/tensors.h"

namespace AscendC {

constexpr uint8_t EventBetween(pipe_t from, pipe_t to) { return from * PIPE_ALL + to; }

#define CATLASS_SIM_EVENT(from, to) from##_##to = EventBetween(PIPE_##from, PIPE_##to)
#define CATLASS_SIM_EVENTS(a, b) CATLASS_SIM_EVENT(a, b), CATLASS_SIM_EVENT(b, a)
enum class HardEvent : uint8_t {
    CATLASS_SIM_EVENTS(MTE2, MTE1),
    CATLASS_SIM_EVENTS(MTE1, M),
    CATLASS_SIM_EVENTS(MTE2, V),
    CATLASS_SIM_EVENTS(MTE3, V),
    CATLASS_SIM_EVENTS(M, V),
    CATLASS_SIM_EVENTS(MTE3, MTE1),
    CATLASS_SIM_EVENTS(MTE1, V),
    CATLASS_SIM_EVENTS(MTE2, M),
    CATLASS_SIM_EVENTS(M, FIX),
    CATLASS_SIM_EVENTS(MTE3, MTE2),
    CATLASS_SIM_EVENTS(S, V),
    CATLASS_SIM_EVENTS(S, MTE2),
    CATLASS_SIM_EVENTS(S, MTE3),
    CATLASS_SIM_EVENTS(MTE2, FIX),
    CATLASS_SIM_EVENTS(MTE1, FIX),
    CATLASS_SIM_EVENT(FIX, S),
    CATLASS_SIM_EVENT(M, S),
    CATLASS_SIM_EVENT(FIX, MTE3),
    CATLASS_SIM_EVENT(V, V),
    CATLASS_SIM_EVENT(FIX, FIX),
    MAX = PIPE_ALL * PIPE_ALL,
};
#undef CATLASS_SIM_EVENTS
#undef CATLASS_SIM_EVENT

using TEventID = int8_t;

constexpr pipe_t SourceOf(HardEvent event) { return static_cast<pipe_t>(static_cast<uint8_t>(event) / PIPE_ALL); }
constexpr pipe_t TargetOf(HardEvent event) { return static_cast<pipe_t>(static_cast<uint8_t>(event) % PIPE_ALL); }

template <HardEvent event>
void SetFlag(int32_t eventID, CATLASS_SIM_SITE)
{
    set_flag(SourceOf(event), TargetOf(event), eventID, site);
}

template <HardEvent event>
void WaitFlag(int32_t eventID, CATLASS_SIM_SITE)
{
    wait_flag(SourceOf(event), TargetOf(event), eventID, site);
}

template <pipe_t pipe>
void PipeBarrier(CATLASS_SIM_SITE)
{
    pipe_barrier(pipe, site);
}

template <pipe_t from, pipe_t to>
struct TQueSync {
    void SetFlag(TEventID id, CATLASS_SIM_SITE) { set_flag(from, to, id, site); }
    void WaitFlag(TEventID id, CATLASS_SIM_SITE) { wait_flag(from, to, id, site); }
};

enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };

// It waits for the scalar unit's own accesses, and in the simulator those finish in order.
template <MemDsbT memory>
void DataSyncBarrier()
{
}

// These only act where several kernels are compiled into one.
inline void SetNextTaskStart() {}
inline void WaitPreTaskEnd() {}

inline void SetSyncBaseAddr(uint64_t address) { set_ffts_base_addr(address); }

template <uint8_t modeId, pipe_t pipe>
void CrossCoreSetFlag(uint16_t flagId, CATLASS_SIM_SITE)
{
    static_assert(modeId <= 2, "the simulator has the modes 0, 1 and 2");
    ffts_cross_core_sync(pipe, 1U | modeId << 4U | uint32_t{flagId} << 8U, site);
}

template <uint8_t modeId = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t flagId, CATLASS_SIM_SITE)
{
    wait_flag_dev(flagId, pipe, site);
}

// It takes the cross-core flags 11 to 14, as the vendor's does.
template <bool isAIVOnly = true>
void SyncAll(CATLASS_SIM_SITE)
{
    enum : uint8_t { CUBES_ARRIVED = 11, LANES_ARRIVED, ALL_ARRIVED, VECTORS_ARRIVED };
    PipeBarrier<PIPE_ALL>(site);
    if (isAIVOnly || catlass_sim_core()->kind == catlass_sim::Kind::Vector) {
        CrossCoreSetFlag<0, PIPE_MTE3>(VECTORS_ARRIVED);
        CrossCoreWaitFlag(VECTORS_ARRIVED);
    } else if (catlass_sim_core()->isVector) {
        CrossCoreSetFlag<2, PIPE_MTE3>(LANES_ARRIVED);
        CrossCoreWaitFlag(ALL_ARRIVED);
    } else {
        CrossCoreWaitFlag(LANES_ARRIVED);
        CrossCoreSetFlag<0, PIPE_FIX>(CUBES_ARRIVED);
        CrossCoreWaitFlag(CUBES_ARRIVED);
        CrossCoreSetFlag<2, PIPE_FIX>(ALL_ARRIVED);
    }
}

// The vendor's version polls the workspace. Polling orders nothing in the simulator, so this uses a flag.
template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t>& /*gmWorkspace*/, const LocalTensor<int32_t>& /*ubWorkspace*/,
             int32_t usedCores = 0, CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::Require(usedCores == 0 || usedCores == GetBlockNum() * catlass_sim_core()->lanes,
                         "the simulator lacks a SyncAll of only some cores");
    if (catlass_sim_core()->isVector) {
        SyncAll<true>();
    }
}

enum class CacheLine : uint8_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint8_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

template <typename T, CacheLine entireType, DcciDst dcciDst = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& dst, CATLASS_SIM_SITE)
{
    site.Mark();
    if constexpr (entireType == CacheLine::ENTIRE_DATA_CACHE) {
        catlass_sim::Issue(catlass_sim::Op::Flush, false);
    } else {
        catlass_sim::Issue(catlass_sim::Op::Flush, true, catlass_sim::Memory::GM, dst.Address().at);
    }
}

template <typename T>
T ReadGmByPassDCache(T* address, CATLASS_SIM_SITE)
{
    GlobalTensor<T> cell;
    cell.SetGlobalBuffer(address);
    DataCacheCleanAndInvalid<T, CacheLine::SINGLE_CACHE_LINE>(cell, site);
    return cell.GetValue(0);
}

template <typename T>
void WriteGmByPassDCache(T* address, catlass_sim::Same<T> value, CATLASS_SIM_SITE)
{
    GlobalTensor<T> cell;
    cell.SetGlobalBuffer(address);
    DataCacheCleanAndInvalid<T, CacheLine::SINGLE_CACHE_LINE>(cell, site);
    cell.SetValue(0, value);
    DataCacheCleanAndInvalid<T, CacheLine::SINGLE_CACHE_LINE>(cell);
}

template <typename T>
void SetAtomicType()
{
    catlass_sim::OwnRegisters().atomicType = catlass_sim::NumberOf<T>();
}

#define CATLASS_SIM_ATOMIC(mode)                                        \
    template <typename T>                                               \
    void SetAtomic##mode()                                              \
    {                                                                   \
        SetAtomicType<T>();                                             \
        catlass_sim::OwnRegisters().atomic = catlass_sim::Atomic::mode; \
    }
CATLASS_SIM_ATOMIC(Add)
CATLASS_SIM_ATOMIC(Max)
CATLASS_SIM_ATOMIC(Min)
#undef CATLASS_SIM_ATOMIC

inline void SetAtomicNone() { set_atomic_none(); }
inline void DisableDmaAtomic() { set_atomic_none(); }

}  // namespace AscendC
