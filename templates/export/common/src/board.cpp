// What the runtime says of the board. All of a process's devices are taken to be alike.
#include <acl/acl.h>

#include <atomic>
#include <cstring>

#include "recipes.hpp"

const ck::Chip& ck::device_chip()
{
    static const Chip& chip = []() -> const Chip& {
        const char* board = aclrtGetSocName();
        for (const Chip& known : chips()) {
            if (board != nullptr && std::strncmp(board, known.name, std::strlen(known.name)) == 0) {
                return known;
            }
        }
        return *chips().begin();
    }();
    return chip;
}

uint32_t ck_cube_cores(void)
{
    static std::atomic<uint32_t> known{0};
    int32_t device = 0;
    int64_t cores = known.load(std::memory_order_relaxed);
    if (cores == 0 && aclrtGetDevice(&device) == ACL_SUCCESS &&
        aclrtGetDeviceInfo(device, ACL_DEV_ATTR_AICORE_CORE_NUM, &cores) == ACL_SUCCESS) {
        known = cores;
    }
    return known.load(std::memory_order_relaxed);
}
