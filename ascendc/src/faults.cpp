#include "faults.h"

#include <sys/time.h>
#include <ucontext.h>

#include <csignal>
#include <cstdint>

#include "channel.h"
#include "cores.h"
#include "memory.h"
#include "simulator/interface.h"

namespace catlass_sim {
namespace {

constexpr int MOST_SECONDS = 5;

volatile std::sig_atomic_t seconds = 0;

// The chip does not trap on a division by zero, and real kernels divide by zero where they ignore the
// result. This steps over x86's instruction, which is the only host's that traps.
bool SkipDivision([[maybe_unused]] ucontext_t& context)
{
#if defined(__x86_64__)
    greg_t* registers = context.uc_mcontext.gregs;
    const auto* code = reinterpret_cast<const uint8_t*>(registers[REG_RIP]);
    while (*code != 0xf6 && *code != 0xf7) {
        ++code;
    }
    const uint32_t mode = code[1] >> 6U, operand = code[1] & 7U;
    const bool hasIndex = mode != 3 && operand == 4;
    const bool isAbsolute = mode == 0 && (hasIndex ? code[2] & 7U : operand) == 5;
    const int displacement = mode == 1 ? 1 : mode == 2 || isAbsolute ? 4 : 0;
    registers[REG_RIP] = reinterpret_cast<greg_t>(code + 2 + (hasIndex ? 1 : 0) + displacement);
    registers[REG_RAX] = -1;
    return true;
#else
    return false;
#endif
}

void OnHostSignal(int number, const siginfo_t& details)
{
    if (number == SIGSEGV && memory::IsNear(details.si_addr)) {
        Complain("the host code touches device memory; copy it with aclrtMemcpy");
    }
    if (number != SIGVTALRM) {
        std::signal(number, SIG_DFL);
        std::raise(number);
    }
}

void OnSignal(int number, siginfo_t* details, void* context)
{
    if (!IsInKernel()) {
        return OnHostSignal(number, *details);
    }
    if (number == SIGVTALRM) {
        seconds = seconds + 1;
        if (seconds >= MOST_SECONDS) {
            catlass_sim_refuse(Fault::Aborted,
                               "the kernel seems to loop for ever: it has computed for 5 s after this call");
        }
    } else if (number == SIGSEGV || number == SIGBUS) {
        if (!memory::AllowWrite(details->si_addr)) {
            catlass_sim_refuse(Fault::OutOfBounds,
                               "after this call, the kernel follows a pointer to memory that it does not own");
        }
    } else if (number != SIGFPE || !SkipDivision(*static_cast<ucontext_t*>(context))) {
        catlass_sim_refuse(Fault::Aborted, "after this call, the kernel aborts or runs an illegal instruction");
    }
}

// The handler runs on the kernel's own stack, so that it can leave the kernel as any refusal does.
const bool isInstalled = [] {
    struct sigaction action = {};
    action.sa_sigaction = OnSignal;
    action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART;
    for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGVTALRM}) {
        sigaction(number, &action, nullptr);
    }
    return true;
}();

void Tick(time_t interval)
{
    const itimerval timer = {{interval, 0}, {interval, 0}};
    setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

}  // namespace

Watchdog::Watchdog() { Tick(isInstalled ? 1 : 0); }

Watchdog::~Watchdog() { Tick(0); }

void Watchdog::Feed() { seconds = 0; }

}  // namespace catlass_sim
