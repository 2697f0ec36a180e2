// What the test programs share. Each runs the case that its argument names.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "kernel_operator.h"

using namespace AscendC;

template <typename T>
T* Fresh(size_t count)
{
    void* device = nullptr;
    aclrtMalloc(&device, count * sizeof(T), ACL_MEM_MALLOC_HUGE_FIRST);
    return static_cast<T*>(device);
}

// A tensor on the device whose elements are `element(index)`.
template <typename T, typename Element>
T* Upload(size_t count, Element element)
{
    std::vector<T> host(count);
    for (size_t index = 0; index < count; ++index) {
        host[index] = static_cast<T>(element(static_cast<int>(index)));
    }
    T* device = Fresh<T>(count);
    aclrtMemcpy(device, count * sizeof(T), host.data(), count * sizeof(T), ACL_MEMCPY_HOST_TO_DEVICE);
    return device;
}

// Ends the program unless a tensor's elements are `wanted(index)`.
template <typename T, typename Wanted>
void Expect(const T* device, size_t count, Wanted wanted)
{
    std::vector<T> host(count);
    aclrtMemcpy(host.data(), count * sizeof(T), device, count * sizeof(T), ACL_MEMCPY_DEVICE_TO_HOST);
    for (size_t index = 0; index < count; ++index) {
        const double got = host[index], right = wanted(static_cast<int>(index));
        if (got != right) {
            std::printf("element %zu is %g, not %g\n", index, got, right);
            std::exit(1);
        }
    }
}

template <typename T>
__aicore__ GlobalTensor<T> Global(__gm__ T* pointer)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(pointer);
    return tensor;
}

// Slots of 16 KiB in UB.
template <typename T>
__aicore__ LocalTensor<T> Slot(uint32_t index)
{
    return {TPosition::VECCALC, index << 14U, (1U << 14U) / sizeof(T)};
}

template <typename T>
__aicore__ LocalTensor<T> Load(uint32_t slot, __gm__ T* from, uint32_t count)
{
    DataCopyPad(Slot<T>(slot), Global(from), DataCopyExtParams(1, count * sizeof(T), 0, 0, 0),
                DataCopyPadExtParams<T>());
    PipeBarrier<PIPE_ALL>();
    return Slot<T>(slot);
}

template <typename T>
__aicore__ void Store(__gm__ T* to, const LocalTensor<T>& from, uint32_t count)
{
    PipeBarrier<PIPE_ALL>();
    DataCopyPad(Global(to), from, DataCopyExtParams(1, count * sizeof(T), 0, 0, 0));
    PipeBarrier<PIPE_ALL>();
}

template <typename Body>
__global__ __vector__ void OnVector(Body body)
{
    body();
}

inline int RunCase(const std::map<std::string, void (*)()>& cases, int argc, char** argv)
{
    for (const auto& [name, run] : cases) {
        if (argc == 1 || name == argv[1]) {
            std::printf("%s\n", name.c_str());
            run();
        }
    }
    std::puts("ok");
    return 0;
}
