// Turns the signals that a kernel's faults raise into reports.
#pragma once

namespace catlass_sim {

// While it lives, a kernel that runs for long without pausing is stopped.
class Watchdog {
public:
    Watchdog();
    Watchdog(const Watchdog&) = delete;
    Watchdog& operator=(const Watchdog&) = delete;
    ~Watchdog();

    static void Feed();
};

}  // namespace catlass_sim
