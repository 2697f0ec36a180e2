// Flags, barriers, and signals between cores.
#pragma once

#include "slots.h"

namespace ck {

CK_HOST_DEVICE constexpr pipe_t pipe_of(PipeId pipe)
{
    switch (pipe) {
        case PipeId::Mte1: return PIPE_MTE1;
        case PipeId::Mte2: return PIPE_MTE2;
        case PipeId::Mte3: return PIPE_MTE3;
        case PipeId::Cube: return PIPE_M;
        case PipeId::Vector: return PIPE_V;
        case PipeId::Fixpipe: return PIPE_FIX;
        case PipeId::Scalar:
        case PipeId::None: break;
    }
    return PIPE_S;
}

// MAX where two pipes have no flags.
CK_HOST_DEVICE constexpr AscendC::HardEvent event_between(PipeId producer, PipeId consumer)
{
#define CK_EVENT(from, to)                                                    \
    if (pipe_of(producer) == PIPE_##from && pipe_of(consumer) == PIPE_##to) { \
        return AscendC::HardEvent::from##_##to;                               \
    }
#define CK_EVENTS(one, other) CK_EVENT(one, other) CK_EVENT(other, one)
    CK_EVENTS(MTE2, MTE1)
    CK_EVENTS(MTE1, M)
    CK_EVENTS(M, FIX)
    CK_EVENTS(MTE2, M)
    CK_EVENTS(MTE2, FIX)
    CK_EVENTS(MTE1, FIX)
    CK_EVENTS(MTE3, MTE1)
    CK_EVENTS(MTE2, V)
    CK_EVENTS(MTE3, V)
    CK_EVENTS(MTE3, MTE2)
    CK_EVENTS(S, V)
    CK_EVENTS(S, MTE2)
    CK_EVENTS(S, MTE3)
    CK_EVENT(FIX, S)
    CK_EVENT(M, S)
    CK_EVENT(FIX, MTE3)
#undef CK_EVENTS
#undef CK_EVENT
    return AscendC::HardEvent::MAX;
}

class Sync {
public:
    template <PipeId FROM, PipeId TO>
    CK_DEVICE static void set_flag(Flag<FROM, TO> flag)
    {
        if constexpr (event_between(FROM, TO) != AscendC::HardEvent::MAX) {
            AscendC::SetFlag<event_between(FROM, TO)>(flag.event);
        } else {
            CK_REFUSE();
        }
    }

    template <PipeId FROM, PipeId TO>
    CK_DEVICE static void wait_flag(Flag<FROM, TO> flag)
    {
        if constexpr (event_between(FROM, TO) != AscendC::HardEvent::MAX) {
            AscendC::WaitFlag<event_between(FROM, TO)>(flag.event);
        } else {
            CK_REFUSE();
        }
    }

    // The scalar unit waits for all pipes.
    template <PipeId PIPE>
    CK_DEVICE static void barrier(Fixed<PIPE> /*pipe*/)
    {
        AscendC::PipeBarrier<PIPE == PipeId::Scalar ? PIPE_ALL : pipe_of(PIPE)>();
    }

    template <PipeId AFTER, PeersId PEERS>
    CK_DEVICE static void signal(Fixed<AFTER> /*after*/, Fixed<PEERS> /*peers*/, size_t id)
    {
        AscendC::CrossCoreSetFlag<static_cast<uint8_t>(PEERS), pipe_of(AFTER)>(id);
    }

    // A wait is the same instruction in the modes 0, 1 and 2.
    template <PipeId BEFORE>
    CK_DEVICE void await_signal(Fixed<BEFORE> /*before*/, size_t id)
    {
        AscendC::CrossCoreWaitFlag<0, pipe_of(BEFORE)>(id);
        ++taken[id % SIGNAL_IDS];
    }

    CK_DEVICE size_t signals_taken(size_t id) const { return taken[id % SIGNAL_IDS]; }

private:
    static constexpr size_t SIGNAL_IDS = 16;
    uint32_t taken[SIGNAL_IDS] = {};
};

}  // namespace ck
