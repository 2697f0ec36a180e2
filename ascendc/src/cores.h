// Runs a kernel once for each core, as coroutines that the simulator resumes in the order that it needs.
#pragma once

namespace catlass_sim {

bool IsInKernel();

// The simulated time of all launches so far.
double ElapsedMicroseconds();

// Whether a launch has had a hazard since this was last asked.
bool TakeFailure();

}  // namespace catlass_sim
