// Makes one call of a project's only recipe, for `--via ascendc`. Its arguments are in the order in which they
// are read here. Its allocations stand for the simulator's own tensors, so it copies nothing.
#include <acl/acl.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "catlass_kernels.h"

namespace {

char** next_argument = nullptr;

uint64_t next_number() { return std::strtoull(*next_argument++, nullptr, 10); }

template <size_t COUNT>
void read_each(uint32_t (&numbers)[COUNT])
{
    for (uint32_t& number : numbers) {
        number = next_number();
    }
}

void read_floats(std::initializer_list<float*> numbers)
{
    for (float* number : numbers) {
        const uint32_t bits = next_number();
        std::memcpy(number, &bits, sizeof bits);
    }
}

std::vector<int32_t> next_list()
{
    std::vector<int32_t> list(next_number());
    for (int32_t& entry : list) {
        entry = static_cast<int32_t>(next_number());
    }
    return list;
}

uint8_t* allocate(size_t bytes)
{
    void* start = nullptr;
    aclrtMalloc(&start, bytes > 0 ? bytes : 1, ACL_MEM_MALLOC_HUGE_FIRST);
    return static_cast<uint8_t*>(start);
}

}  // namespace

int main(int /*count*/, char** arguments)
{
    next_argument = arguments + 1;
    ck_call call = ck_recipe_at(0)->signature;
    std::vector<ck_input> inputs(call.inputs, call.inputs + call.input_count);
    call.inputs = inputs.data();
    for (uint32_t* size : {&call.m, &call.n, &call.k, &call.batch, &call.cores}) {
        *size = next_number();
    }
    read_floats({&call.alpha, &call.beta});
    read_each(call.window.image);
    read_each(call.window.filter);
    read_each(call.window.strides);
    read_each(call.window.dilations);
    read_each(call.window.pads);
    call.window.groups = next_number();
    for (uint32_t* count : {&call.attention.heads, &call.attention.kv_heads, &call.attention.cache_pages}) {
        *count = next_number();
    }
    read_floats({&call.attention.scale, &call.attention.softcap});

    // A kernel reads its lists through pointers, which are no instructions of the simulator's.
    std::vector<int32_t> group_list = next_list();
    std::vector<int32_t> lengths;
    const std::vector<int32_t> table = next_list();
    if (call.attention.value_head != 0) {
        lengths.swap(group_list);
        call.attention.lengths = lengths.data();
        call.attention.block_table = table.data();
    }
    const std::vector<int64_t> wide_list(group_list.begin(), group_list.end());
    call.groups = group_list.size();
    call.group_list = call.list_is_i64 != 0 ? static_cast<const void*>(wide_list.data()) : group_list.data();

    std::vector<uint8_t*> allocations(next_number());
    for (uint8_t*& start : allocations) {
        start = allocate(next_number());
    }
    while (*next_argument != nullptr) {
        auto& tensor = const_cast<ck_tensor&>(*ck_tensor_named(&call, *next_argument++));
        uint8_t* start = allocations[next_number()];
        tensor.data = start + next_number();
        tensor.pitch = next_number();
        tensor.stride = next_number();
    }

    size_t bytes = 0;
    if (ck_select(&call, nullptr, &bytes) != CK_OK || ck_launch(&call, allocate(bytes), bytes, nullptr) != CK_OK) {
        std::fprintf(stderr, "%s\n", ck_last_error());
    }
    return EXIT_FAILURE;
}
