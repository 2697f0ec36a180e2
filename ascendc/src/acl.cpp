#include "acl/acl.h"

#include <cstdio>
#include <cstdlib>

#include "channel.h"
#include "cores.h"
#include "memory.h"
#include "simulator/numbers.h"

using namespace catlass_sim;

namespace {

const char* recentError = nullptr;

// Programs often ignore a status, so the cause is printed as well.
aclError Refuse(const char* message, aclError error = ACL_ERROR_INVALID_PARAM)
{
    std::fprintf(stderr, "%s\n", message);
    recentError = message;
    return error;
}

// A stream or a context holds nothing, since all work finishes at once.
aclError GiveHandle(void** handle)
{
    static char anything;
    *handle = &anything;
    return ACL_SUCCESS;
}

// Whether a range is wholly in one allocation, or wholly on the host.
bool IsWhole(const void* start, size_t bytes)
{
    return start != nullptr && (!memory::IsNear(start) || memory::Holds(start, bytes));
}

}  // namespace

aclError aclInit(const char* /*configPath*/) { return ACL_SUCCESS; }
aclError aclFinalize() { return ACL_SUCCESS; }
const char* aclGetRecentErrMsg() { return recentError; }
aclError aclrtGetLastError(aclrtLastErrLevel /*level*/) { return aclrtSynchronizeDevice(); }

// Every device number stands for the one simulated chip.
aclError aclrtSetDevice(int32_t /*deviceId*/) { return ACL_SUCCESS; }
aclError aclrtResetDevice(int32_t /*deviceId*/) { return ACL_SUCCESS; }
const char* aclrtGetSocName() { return catlass_sim_chip()->name; }
aclError aclrtGetHardwareSyncAddr(void** address) { return GiveHandle(address); }
aclError aclrtCreateContext(aclrtContext* context, int32_t /*deviceId*/) { return GiveHandle(context); }
aclError aclrtSetCurrentContext(aclrtContext /*context*/) { return ACL_SUCCESS; }
aclError aclrtDestroyContext(aclrtContext /*context*/) { return ACL_SUCCESS; }

aclError aclrtGetDevice(int32_t* deviceId)
{
    *deviceId = 0;
    return ACL_SUCCESS;
}

aclError aclrtGetDeviceCount(uint32_t* count)
{
    *count = 1;
    return ACL_SUCCESS;
}

aclError aclrtGetDeviceInfo(uint32_t /*deviceId*/, aclrtDevAttr attribute, int64_t* value)
{
    const Chip& chip = *catlass_sim_chip();
    *value = static_cast<int64_t>(attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM ? chip.vectorCores : chip.cubeCores);
    return ACL_SUCCESS;
}

aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy /*policy*/)
{
    const auto turn = TakeTurn();
    if (size == 0) {
        return Refuse("aclrtMalloc: the size is 0");
    }
    *devPtr = memory::Allocate(size);
    return *devPtr != nullptr ? ACL_SUCCESS : Refuse("aclrtMalloc: there is no room", ACL_ERROR_BAD_ALLOC);
}

aclError aclrtMallocAlign32(void** devPtr, size_t size, aclrtMemMallocPolicy policy)
{
    return aclrtMalloc(devPtr, size, policy);
}

aclError aclrtFree(void* devPtr)
{
    const auto turn = TakeTurn();
    return memory::Free(devPtr) ? ACL_SUCCESS : Refuse("aclrtFree: aclrtMalloc has not given this address");
}

aclError aclrtMallocHost(void** hostPtr, size_t size)
{
    *hostPtr = std::calloc(size, 1);
    return *hostPtr != nullptr ? ACL_SUCCESS : Refuse("aclrtMallocHost: there is no room", ACL_ERROR_BAD_ALLOC);
}

aclError aclrtFreeHost(void* hostPtr)
{
    std::free(hostPtr);
    return ACL_SUCCESS;
}

aclError aclrtMemcpy(void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind kind)
{
    const auto turn = TakeTurn();
    if (count == 0) {
        return ACL_SUCCESS;
    }
    if (count > destMax || !IsWhole(dst, count) || !IsWhole(src, count)) {
        return Refuse("aclrtMemcpy: the bytes reach past destMax or past an allocation");
    }
    const int direction = (memory::IsNear(src) ? ACL_MEMCPY_DEVICE_TO_HOST : 0) + (memory::IsNear(dst) ? 1 : 0);
    if (kind != ACL_MEMCPY_DEFAULT && kind != direction) {
        return Refuse("aclrtMemcpy: the pointers are not where its kind says");
    }
    memory::Copy(dst, src, count);
    return ACL_SUCCESS;
}

aclError aclrtMemcpyAsync(void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind kind,
                          aclrtStream /*stream*/)
{
    return aclrtMemcpy(dst, destMax, src, count, kind);
}

aclError aclrtMemset(void* devPtr, size_t maxCount, int32_t value, size_t count)
{
    const auto turn = TakeTurn();
    if (count > maxCount || !IsWhole(devPtr, count)) {
        return Refuse("aclrtMemset: the bytes reach past maxCount or past an allocation");
    }
    memory::Fill(devPtr, value, count);
    return ACL_SUCCESS;
}

aclError aclrtMemsetAsync(void* devPtr, size_t maxCount, int32_t value, size_t count, aclrtStream /*stream*/)
{
    return aclrtMemset(devPtr, maxCount, value, count);
}

aclError aclrtCreateStream(aclrtStream* stream) { return GiveHandle(stream); }
aclError aclrtDestroyStream(aclrtStream /*stream*/) { return ACL_SUCCESS; }
aclError aclrtSynchronizeStream(aclrtStream /*stream*/) { return aclrtSynchronizeDevice(); }
aclError aclrtSynchronizeStreamWithTimeout(aclrtStream /*stream*/, int32_t /*timeout*/)
{
    return aclrtSynchronizeDevice();
}

aclError aclrtSynchronizeDevice()
{
    const auto turn = TakeTurn();
    if (!TakeFailure()) {
        return ACL_SUCCESS;
    }
    recentError = "a kernel has a hazard";
    return ACL_ERROR_RT_AICORE_EXCEPTION;
}

aclError aclrtCreateEvent(aclrtEvent* event)
{
    *event = new double(0);
    return ACL_SUCCESS;
}

aclError aclrtDestroyEvent(aclrtEvent event)
{
    delete static_cast<double*>(event);
    return ACL_SUCCESS;
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream /*stream*/)
{
    const auto turn = TakeTurn();
    *static_cast<double*>(event) = ElapsedMicroseconds();
    return ACL_SUCCESS;
}

aclError aclrtSynchronizeEvent(aclrtEvent /*event*/) { return aclrtSynchronizeDevice(); }
aclError aclrtStreamWaitEvent(aclrtStream /*stream*/, aclrtEvent /*event*/) { return ACL_SUCCESS; }

aclError aclrtEventElapsedTime(float* ms, aclrtEvent startEvent, aclrtEvent endEvent)
{
    *ms = static_cast<float>((*static_cast<double*>(endEvent) - *static_cast<double*>(startEvent)) / 1e3);
    return ACL_SUCCESS;
}

aclFloat16 aclFloatToFloat16(float value) { return BitsOf(half(value)); }
float aclFloat16ToFloat(aclFloat16 value) { return FromBits<half>(value); }
