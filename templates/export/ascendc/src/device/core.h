// A cube core or a vector core, as its program sees it. Each call issues the instructions that the same call
// of catlass-gen's kernel API issues in the simulator.
#pragma once

#include "cube.h"
#include "notes.h"
#include "one_of.h"
#include "scalar.h"
#include "sync.h"

namespace ck {

// Where the rings between two pipes are. A ring has its positions under its first event id.
template <PipeId PRODUCER, PipeId CONSUMER>
struct Cursors {
    static constexpr size_t EVENT_IDS = 8;

    uint8_t acquires[EVENT_IDS], takes[EVENT_IDS];
    // The shape that each slot was last acquired with.
    uint32_t rows[EVENT_IDS], cols[EVENT_IDS];
};

// `Parts` are the Cursors of each pair of pipes that has rings, and Notes if the kernel takes any.
template <size_t UB_BYTES, class... Parts>
class CoreWith : public ScalarUnit, public Sync, public Cube, public Parts... {
public:
    CK_DEVICE CoreWith()
    {
        start_modes();
        start_scratch(UB_BYTES);
    }

    CK_DEVICE ~CoreWith()
    {
        AscendC::PipeBarrier<PIPE_ALL>();
        restore_modes();
    }

    // Marks every slot free.
    template <SpaceId S, LayoutId L, TypeId T, PipeId FROM, PipeId TO>
    CK_DEVICE void open(Ring<S, L, T, FROM, TO> ring)
    {
        Cursors<FROM, TO>& cursors = *this;
        cursors.acquires[ring.first_event] = cursors.takes[ring.first_event] = 0;
        for (size_t event = ring.first_event; event < ring.first_event + ring.stages(); ++event) {
            cursors.rows[event] = cursors.cols[event] = 0;
            set_flag(Flag<TO, FROM>{event});
        }
    }

    // Waits for every slot to be free again, so that no flag is left set for the next kernel.
    template <SpaceId S, LayoutId L, TypeId T, PipeId FROM, PipeId TO>
    CK_DEVICE static void close(Ring<S, L, T, FROM, TO> ring)
    {
        for (size_t slot = 0; slot < ring.stages(); ++slot) {
            wait_flag(Flag<TO, FROM>{ring.first_event + slot});
        }
    }

    // Makes the producer wait until the next slot is free, and gives a matrix in it.
    template <SpaceId S, LayoutId L, TypeId T, PipeId FROM, PipeId TO>
    CK_DEVICE Local<S, L, T, FROM, TO> acquire(Ring<S, L, T, FROM, TO> ring, size_t rows, size_t cols)
    {
        Cursors<FROM, TO>& cursors = *this;
        const size_t slot = step(cursors.acquires[ring.first_event], ring.stages()), event = ring.first_event + slot;
        cursors.rows[event] = rows;
        cursors.cols[event] = cols;
        wait_flag(Flag<TO, FROM>{event});
        return ring.slot(slot, rows, cols);
    }

    // Marks an acquired slot filled, once the producer has finished its earlier work.
    template <SpaceId S, LayoutId L, TypeId T, PipeId FROM, PipeId TO>
    CK_DEVICE static void publish(Local<S, L, T, FROM, TO> slot)
    {
        set_flag(Flag<FROM, TO>{slot.at.event});
    }

    // Makes the consumer wait until the next slot is filled, and gives the matrix that was acquired in it.
    template <SpaceId S, LayoutId L, TypeId T, PipeId FROM, PipeId TO>
    CK_DEVICE Local<S, L, T, FROM, TO> take(Ring<S, L, T, FROM, TO> ring)
    {
        Cursors<FROM, TO>& cursors = *this;
        const size_t slot = step(cursors.takes[ring.first_event], ring.stages());
        wait_flag(Flag<FROM, TO>{ring.first_event + slot});
        return acquired(ring, slot);
    }

    // The matrix that the consumer took last.
    template <SpaceId S, LayoutId L, TypeId T, PipeId FROM, PipeId TO>
    CK_DEVICE Local<S, L, T, FROM, TO> held(Ring<S, L, T, FROM, TO> ring) const
    {
        const Cursors<FROM, TO>& cursors = *this;
        const size_t next = cursors.takes[ring.first_event];
        return acquired(ring, (next == 0 ? ring.stages() : next) - 1);
    }

    // Marks a taken slot free, once the consumer has finished its earlier work.
    template <SpaceId S, LayoutId L, TypeId T, PipeId FROM, PipeId TO>
    CK_DEVICE static void release(Local<S, L, T, FROM, TO> slot)
    {
        set_flag(Flag<TO, FROM>{slot.at.event});
    }

    // Numbers that last from call to call.
    CK_DEVICE size_t bookmark(size_t which) const { return bookmarks[which]; }
    CK_DEVICE void set_bookmark(size_t which, size_t number) { bookmarks[which] = number; }

private:
    size_t bookmarks[16] = {};

    // Gives the slot that a cursor is at, and moves it on.
    CK_DEVICE static size_t step(uint8_t& cursor, size_t stages)
    {
        const size_t slot = cursor;
        cursor = slot + 1 >= stages ? 0 : slot + 1;
        return slot;
    }

    template <SpaceId S, LayoutId L, TypeId T, PipeId FROM, PipeId TO>
    CK_DEVICE Local<S, L, T, FROM, TO> acquired(Ring<S, L, T, FROM, TO> ring, size_t slot) const
    {
        const Cursors<FROM, TO>& cursors = *this;
        return ring.slot(slot, cursors.rows[ring.first_event + slot], cursors.cols[ring.first_event + slot]);
    }
};

}  // namespace ck
