// The host's name for half.
#pragma once

#include "simulator/numbers.h"

namespace op {
using fp16_t = half;
}
