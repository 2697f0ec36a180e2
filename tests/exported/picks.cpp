// Stands in for a project's bench. For each m, n and k among its arguments, it prints the launcher's pick for f16.
#include <acl/acl.h>

#include <cstdio>
#include <cstdlib>
#include <new>
#include <string>

#include "catlass_kernels.h"

namespace {
size_t allocations = 0;
}  // namespace

void* operator new(size_t bytes)
{
    ++allocations;
    return std::malloc(bytes);
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

int main(int count, char** arguments)
{
    aclInit(nullptr);
    aclrtSetDevice(0);
    ck_call call{};
    for (int at = 1; at + 2 < count; at += 3) {
        const auto size = [&](int axis) { return static_cast<uint32_t>(std::stoul(arguments[at + axis])); };
        call.m = size(0);
        call.n = size(1);
        call.k = size(2);
        const ck_recipe* pick = nullptr;
        size_t workspace_bytes = 0;
        const size_t before = allocations;
        // The first call asks the runtime about the board.
        if (ck_select(&call, &pick, &workspace_bytes) != CK_OK || (at > 1 && allocations > before)) {
            return EXIT_FAILURE;
        }
        std::puts(pick->name);
    }
    return EXIT_SUCCESS;
}
