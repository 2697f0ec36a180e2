// printf, DumpTensor and assertions in a kernel.
#pragma once

#include <cassert>
#include <cstdint>
#include <cstdio>
#include <string>

#include "api/sync.h"

namespace catlass_sim {

template <typename T>
T Printable(T value)
{
    return value;
}

template <int mantissaBits>
double Printable(ShortFloat<mantissaBits> value)
{
    return value;
}

template <typename T>
auto Printable(AscendC::Element<T> element)
{
    return Printable(element.operator T());
}

}  // namespace catlass_sim

namespace AscendC {

template <typename... Arguments>
void printf(const char* format, Arguments... arguments)
{
    // The last argument keeps compilers from warning of a format with none.
    std::printf(format, catlass_sim::Printable(arguments)..., 0);
}

template <typename... Arguments>
void PRINTF(const char* format, Arguments... arguments)
{
    AscendC::printf(format, arguments...);
}

// The scalar unit reads the elements, after all earlier work, so a dump takes simulated time.
template <typename T, template <typename> class Tensor>
void DumpTensor(const Tensor<T>& tensor, uint32_t desc, uint32_t dumpSize, const ShapeInfo& shapeInfo = {},
                CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    site.Mark();
    const Memory memory = tensor.Address().memory;
    if (!Reaches(memory)) {
        return;
    }
    if (memory != Memory::GM && memory != Memory::UB) {
        std::printf("DumpTensor: desc=%u: the simulator only dumps UB and global memory\n", desc);
        return;
    }
    PipeBarrier<PIPE_ALL>();
    Issue(Op::Flush, false);
    // Other cores print while this one waits for a value, so the text is put together first.
    std::string text = "DumpTensor: desc=" + std::to_string(desc) + ", block=" + std::to_string(GetBlockIdx()) +
                       (memory == Memory::GM ? ", position=GM\n[" : ", position=UB\n[");
    const uint32_t row = shapeInfo.shapeDim > 0 ? shapeInfo.shape[shapeInfo.shapeDim - 1] : 0;
    for (uint32_t index = 0; index < dumpSize; ++index) {
        text += index == 0 ? "" : row > 0 && index % row == 0 ? ",\n " : ", ";
        text += std::to_string(Printable(tensor.GetValue(index)));
    }
    std::printf("%s]\n", text.c_str());
}

}  // namespace AscendC

#define ascendc_assert(condition, ...)                                                            \
    do {                                                                                          \
        if (!(condition)) {                                                                       \
            ::catlass_sim::Site().Mark();                                                         \
            catlass_sim_refuse(::catlass_sim::Fault::Aborted, "an assertion fails: " #condition); \
        }                                                                                         \
    } while (false)
#define ASCENDC_ASSERT(condition, ...) ascendc_assert(condition)
#define ASSERT(condition) ascendc_assert(condition)
