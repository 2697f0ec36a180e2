// Stands in for a project's bench, and prints the seconds that choosing a kernel takes for each new shape.
#include <acl/acl.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "catlass_kernels.h"

int main(int /*count*/, char** arguments)
{
    aclInit(nullptr);
    aclrtSetDevice(0);
    std::vector<ck_call> calls;
    std::ifstream sizes(arguments[1]);
    for (ck_call call{}; sizes >> call.m >> call.n >> call.k;) {
        calls.push_back(call);
    }
    const auto start = std::chrono::steady_clock::now();
    for (const ck_call& call : calls) {
        size_t workspace_bytes = 0;
        if (ck_select(&call, nullptr, &workspace_bytes) != CK_OK) {
            return EXIT_FAILURE;
        }
    }
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    std::printf("%g", taken.count() / static_cast<double>(calls.size()));
    return EXIT_SUCCESS;
}
