// What the vendor's compiler adds to C++.
//
// `__global__`, a kernel's kind and `<<<…>>>` are not macros: catlass-gen rewrites them after
// preprocessing, into calls of `catlass_sim_introduce` and `Launcher`.
#pragma once

#include <cstdint>
#include <tuple>
#include <type_traits>
#include <typeinfo>

#include "simulator/interface.h"

#define __CCE__ 1
#define __aicore__
#define __host__
#define __host_aicore__
#define __forceinline__ inline
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __schedmode__(mode)
#define GM_ADDR uint8_t*

// The command line defines CATLASS_SIM_CORE, so one precompiled header serves both kinds of core.
#define g_coreType CATLASS_SIM_CORE
#define ASCEND_IS_AIC constexpr(g_coreType == ::AscendC::AIC)
#define ASCEND_IS_AIV constexpr(g_coreType == ::AscendC::AIV)
#define ASCEND_IS_NOT_AIC constexpr(g_coreType != ::AscendC::AIC)
#define ASCEND_IS_NOT_AIV constexpr(g_coreType != ::AscendC::AIV)

#define block_idx (catlass_sim_core()->block)
#define block_num (catlass_sim_core()->blocks)
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

namespace AscendC {
constexpr int32_t MIX = 0, AIC = 1, AIV = 2;
}

namespace catlass_sim {

// The line of a call. As a last parameter with a default, it is the caller's.
class Site {
public:
    explicit Site(const char* file = __builtin_FILE(), int line = __builtin_LINE()) : file(file), line(line) {}

    void Mark() const { catlass_sim_mark(file, line); }

private:
    const char* file;
    int line;
};

// One launch in the source, for one list of argument types. `source` numbers its file.
template <int source, int line, typename Kernel, typename... Arguments>
struct Call {
    Kernel kernel;
    std::tuple<Arguments...> arguments;

    static void Run(void* call) { std::apply(static_cast<Call*>(call)->kernel, static_cast<Call*>(call)->arguments); }
};

// Registers a call as the program starts. The cube cores' copy of the host code never runs, so nothing
// else would make their copy of the kernel known.
template <bool forCube, typename Call>
struct Registered {
    static inline const char* const key =
        (catlass_sim_register(typeid(Call).name(), forCube, Call::Run), typeid(Call).name());
};

template <typename T>
T OnDevice(T argument)
{
    if constexpr (std::is_convertible_v<T, const volatile void*> && std::is_pointer_v<T>) {
        return static_cast<T>(catlass_sim_on_device(argument));
    } else {
        return argument;
    }
}

// What `kernel<<<blocks, …>>>` becomes. A launch runs at once, so its stream makes no difference.
template <bool forCube, int source, int line, typename Kernel, typename... Ignored>
auto Launcher(Kernel kernel, uint32_t blocks, Ignored... /*unused*/)
{
    return [=](auto... arguments) {
        using Own = Call<source, line, Kernel, decltype(arguments)...>;
        Own call{kernel, {OnDevice(arguments)...}};
        catlass_sim_launch(Registered<forCube, Own>::key, &call, blocks);
    };
}

}  // namespace catlass_sim

// The last parameter of every call that issues an instruction.
#define CATLASS_SIM_SITE ::catlass_sim::Site site = ::catlass_sim::Site()
