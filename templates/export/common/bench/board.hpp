// The device, its memory and its clock.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <acl/acl.h>

// catlass-gen defines this when it builds for its simulator.
#if defined(CATLASS_SIM_CORE)
constexpr bool IS_SIMULATED = true;
#else
constexpr bool IS_SIMULATED = false;
#endif

#define MUST(call) must(call, #call)

inline void must(aclError status, const char* call)
{
    if (status != ACL_SUCCESS) {
        throw std::runtime_error(std::string(call) + " failed with " + std::to_string(status));
    }
}

using Memory = std::unique_ptr<void, aclError (*)(void*)>;

inline Memory allocate(size_t bytes)
{
    // Copies move whole blocks, and may read a little past the end.
    void* data = nullptr;
    MUST(aclrtMalloc(&data, bytes + 64, ACL_MEM_MALLOC_HUGE_FIRST));
    return Memory(data, aclrtFree);
}

template <class T>
Memory upload(const std::vector<T>& values)
{
    const size_t bytes = values.size() * sizeof(T);
    Memory memory = allocate(bytes);
    MUST(aclrtMemcpy(memory.get(), bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    return memory;
}

class Board {
public:
    explicit Board(int32_t device) : device(device)
    {
        MUST(aclInit(nullptr));
        MUST(aclrtSetDevice(device));
        MUST(aclrtCreateStream(&stream));
        MUST(aclrtCreateEvent(&before));
        MUST(aclrtCreateEvent(&after));
        sweep = allocate(IS_SIMULATED ? 0 : 2 * SWEEP_BYTES);
    }

    Board(const Board&) = delete;

    ~Board()
    {
        sweep.reset();
        aclrtDestroyEvent(before);
        aclrtDestroyEvent(after);
        aclrtDestroyStream(stream);
        aclrtResetDevice(device);
        aclFinalize();
    }

    double time_us(const std::function<void()>& launch)
    {
        float time_ms = 0;
        MUST(aclrtRecordEvent(before, stream));
        launch();
        MUST(aclrtRecordEvent(after, stream));
        MUST(aclrtSynchronizeStream(stream));
        MUST(aclrtEventElapsedTime(&time_ms, before, after));
        return 1e3 * time_ms;
    }

    // A long copy first pushes everything out of L2, and keeps the device busy while the host queues the rest.
    // A warm launch is the second of two.
    double median_us(const std::function<void()>& launch, bool is_warm, uint32_t repeats)
    {
        std::vector<double> times(repeats);
        char* from = static_cast<char*>(sweep.get());
        for (double& time : times) {
            MUST(aclrtMemcpyAsync(from + SWEEP_BYTES, SWEEP_BYTES, from, SWEEP_BYTES, ACL_MEMCPY_DEVICE_TO_DEVICE,
                                  stream));
            if (is_warm) {
                launch();
            }
            time = time_us(launch);
        }
        std::sort(times.begin(), times.end());
        return times[repeats / 2];
    }

    aclrtStream stream = nullptr;

private:
    // Twice the largest L2.
    static constexpr size_t SWEEP_BYTES = size_t{384} << 20;

    const int32_t device;
    aclrtEvent before = nullptr, after = nullptr;
    Memory sweep{nullptr, aclrtFree};
};
