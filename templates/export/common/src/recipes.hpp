// What the launcher knows of each recipe, and of the chips.
#pragma once

#include <array>

#include "call.hpp"
#include "timing.hpp"

namespace ck {

// Some constant values.
template <class Item>
struct List {
    const Item* begin() const { return items; }
    const Item* end() const { return items + count; }

    const Item* items;
    size_t count;
};

// Inclusive.
struct Range {
    uint64_t low = 0;
    uint64_t high = UINT64_MAX;
};

// Of m, n and k.
using Ranges = std::array<Range, 3>;

// What a schedule does with the last tiles, which are too few for all cores.
enum class Tail : uint8_t {
    Whole,
    // Cuts each tile's k into equal parts, if the launch has only this one wave.
    SplitK,
    // Shares all of their k evenly.
    StreamK,
    // Cuts the tiles smaller in m and n.
    Cut,
    // There is no last wave, as each core has one rectangle of C.
    Static,
};

// How a kernel works, as far as the estimate of its time depends on it.
struct Spec {
    // The type that the cube multiplies.
    ck_dtype factor;
    std::array<size_t, 3> l1, l0;
    // The depth of A in L1, and the largest k if it keeps A's whole strip there.
    size_t a_depth, most_k = SIZE_MAX;
    // The power of two that n must be a multiple of.
    size_t n_unit = 1;
    // The same for the channels and the filters of a convolution's group. They are 0 if it takes no groups.
    std::array<size_t, 2> group_units;
    Tail tail;
    bool overlaps_loads, overlaps_feeds, shuffles_k, pads, has_epilogue, uses_vector_cores;
};

// Both get a call that the recipe can serve, with no default left in its sizes and its cores.
using WorkspaceFunction = size_t(const ck_call& call);
using LaunchFunction = bool(const ck_call& call, uint8_t* workspace, void* stream);

struct Recipe {
    ck_recipe about;
    // The `key_of` its signature.
    uint64_t key;
    int32_t priority;
    List<Ranges> prefer;
    Spec spec;
    // Why this kind of kernel cannot take a call's sizes, or null. A kernel with no limits of its own has none.
    const char* (*own_limit)(const ck_call& call);
    WorkspaceFunction* workspace_bytes;
    LaunchFunction* launch;
};

// In the order that breaks ties: by library, then by name.
List<Recipe> recipes();

// The chips that the build may meet. The first stands for a board that has another name.
List<Chip> chips();
const Chip& device_chip();

}  // namespace ck
