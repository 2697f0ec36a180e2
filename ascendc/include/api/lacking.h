// Calls that the simulator lacks, but that libraries name in templates which a program may never use.
#pragma once

#include "simulator/instructions.h"

namespace AscendC {

CATLASS_SIM_LACKS(Divs)
CATLASS_SIM_LACKS(Prelu)
CATLASS_SIM_LACKS(Silu)

}  // namespace AscendC
