// The closed-form estimate by which catlass-gen's router ranks kernels. It is never shown as a time.
#pragma once

#include "recipes.hpp"

namespace ck {

// Of some recipes that can serve a call, the first of those with the shortest estimate.
const Recipe* fastest(const ck_call& call, const Chip& chip, List<const Recipe*> rivals);

}  // namespace ck
