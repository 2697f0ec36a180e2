// The host's name for bfloat16_t.
#pragma once

#include "simulator/numbers.h"

namespace op {
using bfloat16 = bfloat16_t;
}
