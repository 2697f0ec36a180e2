// A kernel's map of its buffers: slots, flags, and rings of slots that own their flags.
#pragma once

#include "local.h"

namespace ck {

// Equal places for a matrix, one after another in one of a core's buffers.
template <SpaceId S, LayoutId L, TypeId T>
struct Slots {
    CK_HOST_DEVICE constexpr Slots at(size_t address) const { return {address, slot_bytes, count}; }
    CK_HOST_DEVICE constexpr Slots times(size_t stages) const { return {start, slot_bytes, stages}; }
    CK_HOST_DEVICE constexpr size_t end() const { return start + count * slot_bytes; }

    CK_HOST_DEVICE constexpr Local<S, L, T> slot(size_t index, size_t rows, size_t cols) const
    {
        Local<S, L, T> matrix{};
        matrix.at.offset = start + index * slot_bytes;
        matrix.at.slot = index;
        return matrix.dense(rows, cols);
    }

    friend CK_HOST_DEVICE constexpr bool operator==(const Slots& a, const Slots& b)
    {
        return a.start == b.start && a.slot_bytes == b.slot_bytes && a.count == b.count;
    }

    size_t start, slot_bytes, count;
};

CK_HOST_DEVICE constexpr size_t alignment_of(SpaceId space)
{
    switch (space) {
        case SpaceId::L0a:
        case SpaceId::L0b: return FRACTAL_BYTES;
        case SpaceId::L0c: return 2 * FRACTAL_BYTES;
        case SpaceId::BiasTable: return 2 * BLOCK;
        case SpaceId::L1:
        case SpaceId::Ub: break;
    }
    return BLOCK;
}

// One slot at address 0, for a matrix of up to `rows` × `cols`.
template <SpaceId S, LayoutId L, TypeId T>
CK_HOST_DEVICE constexpr Slots<S, L, T> make_slots(Fixed<S> /*space*/, Fixed<L> /*layout*/, Fixed<T> /*type*/,
                                                   size_t rows, size_t cols)
{
    const auto matrix = Local<S, L, T>{}.dense(rows, cols);
    const size_t lines = L == LayoutId::Rows ? matrix.lines() : next_multiple_of(matrix.lines(), FRACTAL);
    return {0, next_multiple_of(lines * matrix.strips() * matrix.LINE_BYTES, alignment_of(S)), 1};
}

template <PipeId FROM, PipeId TO>
struct Flag {
    friend CK_HOST_DEVICE constexpr bool operator==(Flag a, Flag b) { return a.event == b.event; }

    size_t event;
};

template <PipeId FROM, PipeId TO>
CK_HOST_DEVICE constexpr Flag<FROM, TO> make_flag(Fixed<FROM> /*from*/, Fixed<TO> /*to*/, size_t event)
{
    return {event};
}

// Slots that one pipe fills and another empties, in turn. Each slot has two flags with one event id:
// "filled" from the producer to the consumer, and "free" the other way.
template <SpaceId S, LayoutId L, TypeId T, PipeId PRODUCER, PipeId CONSUMER>
struct Ring {
    CK_HOST_DEVICE constexpr size_t stages() const { return slots.count; }
    CK_HOST_DEVICE constexpr size_t end() const { return slots.end(); }

    // A matrix in a slot, without waiting for it.
    CK_HOST_DEVICE constexpr Local<S, L, T, PRODUCER, CONSUMER> slot(size_t index, size_t rows, size_t cols) const
    {
        LocalPlace place = slots.slot(index, rows, cols).at;
        place.event = first_event + index;
        return {place};
    }

    friend CK_HOST_DEVICE constexpr bool operator==(const Ring& a, const Ring& b)
    {
        return a.slots == b.slots && a.first_event == b.first_event;
    }

    Slots<S, L, T> slots;
    size_t first_event;
};

template <SpaceId S, LayoutId L, TypeId T, PipeId PRODUCER, PipeId CONSUMER>
CK_HOST_DEVICE constexpr Ring<S, L, T, PRODUCER, CONSUMER> make_ring(Slots<S, L, T> slots, Fixed<PRODUCER> /*from*/,
                                                                     Fixed<CONSUMER> /*to*/, size_t first_event)
{
    return {slots, first_event};
}

}  // namespace ck
