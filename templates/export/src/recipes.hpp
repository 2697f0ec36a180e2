// What the launcher knows of each recipe.
#pragma once

#include <array>
#include <vector>

#include "catlass_kernels.h"

namespace ck {

// Inclusive.
struct Range {
    uint64_t low = 0;
    uint64_t high = UINT64_MAX;
};

// Of m, n and k.
using Ranges = std::array<Range, 3>;

// Both get a call whose `batch` and `cores` are at least 1.
using WorkspaceFunction = size_t(const ck_call& call);
using LaunchFunction = bool(const ck_call& call, uint8_t* workspace, void* stream);

struct Recipe {
    ck_recipe about;
    int32_t priority;
    std::vector<Ranges> prefer;
    bool takes_batch;
    uint32_t tile_m, tile_n, swizzle_offset;
    WorkspaceFunction* workspace_bytes;
    LaunchFunction* launch;
};

// In the order that breaks ties: by library, then by name.
const std::vector<Recipe>& recipes();

} // namespace ck
