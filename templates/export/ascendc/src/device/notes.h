// A list of numbers that is private to a core. The first are on its stack, and the rest in the workspace.
#pragma once

#include "scalar.h"

namespace ck {

// The workspace for all cores' further notes, and how many each core may keep there.
struct NoteSpace {
    GM_ADDR start;
    size_t each;
};

class Notes {
public:
    static constexpr size_t ON_STACK = 512;

    CK_DEVICE void open_notes(NoteSpace space)
    {
        size_t core = ScalarUnit::block() * (1 + LANES);
        if ASCEND_IS_AIV {
            core += 1 + ScalarUnit::lane();
        }
        further = reinterpret_cast<__gm__ uint64_t*>(space.start) + core * space.each;
        room = ON_STACK + space.each;
    }

    // A line that stayed in the cache could later overwrite whatever has the workspace next.
    CK_DEVICE void close_notes() const
    {
        if (count > ON_STACK) {
            ScalarUnit::flush_scalar_cache();
        }
    }

    CK_DEVICE void note(size_t number)
    {
        CK_ASSERT(count < room, "the workspace has room for the note");
        if (count < ON_STACK) {
            first[count] = number;
        } else {
            further[count - ON_STACK] = number;
        }
        ++count;
    }

    CK_DEVICE size_t notes() const { return count; }
    CK_DEVICE size_t recall(size_t at) const { return at < ON_STACK ? first[at] : further[at - ON_STACK]; }

private:
    uint64_t first[ON_STACK];
    __gm__ uint64_t* further = nullptr;
    size_t count = 0, room = 0;
};

}  // namespace ck
