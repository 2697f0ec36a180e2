// One recipe's call for one row of the table.
#pragma once

#include <array>

#include "catlass_kernels.h"
#include "formats.hpp"
#include "shapes.hpp"

class Job {
public:
    // `cores` is at least 1.
    Job(const ck_recipe& recipe, const Shape& shape, uint32_t cores)
        : recipe(recipe), call(recipe.signature), inputs(call.inputs, call.inputs + call.input_count)
    {
        call.inputs = inputs.data();
        call.cores = cores;
        call.alpha = 0.5F;
        call.beta = 2;
        const auto [batch, m, n, k] = shape.sizes;
        call.batch = batch;
        if (is_attention()) {
            call.m = n;
            call.n = k;
            call.attention.heads = m;
            call.attention.kv_heads = shape.kv_heads != 0 ? shape.kv_heads : m;
            lay_out_pages();
        } else if (is_convolution()) {
            call.k = m;
            call.n = shape.filters;
            call.window = shape.window;
            call.window.image[0] = n;
            call.window.image[1] = k;
            if (shape.groups.size() > 1) {
                throw std::runtime_error("a convolution's `groups` is their number");
            }
            call.window.groups = shape.groups.empty() ? 1 : std::max(shape.groups[0], 1U);
            groups = shape.groups.empty() ? "" : std::to_string(call.window.groups);
        } else {
            call.m = m;
            call.n = n;
            call.k = k;
        }
        for (const auto& [name, pitch] : shape.pitches) {
            tensor(name).pitch = pitch;
        }
        if (call.grouping != CK_NO_GROUPS) {
            cut_groups(shape.groups);
        }
    }

    // The call points into the job.
    Job(const Job&) = delete;

    bool is_convolution() const { return recipe.signature.window.filter[0] != 0; }

    bool is_attention() const { return recipe.signature.attention.value_head != 0; }

    ck_tensor& tensor(const std::string& name)
    {
        const ck_tensor* found = ck_tensor_named(&call, name.c_str());
        return found != nullptr ? const_cast<ck_tensor&>(*found)
                                : throw std::runtime_error("there is no tensor `" + name + "`");
    }

    const ck_recipe& recipe;
    ck_call call;
    // Where each group ends, and the group list as the recipe reads it.
    std::vector<int32_t> ends, list;
    // The pages of each sequence.
    std::vector<int32_t> table;
    // The cell `groups`.
    std::string groups;

private:
    // The cache has the pages in reverse.
    void lay_out_pages()
    {
        const size_t page = call.attention.page, pages = page != 0 ? (call.n + page - 1) / page * call.batch : 0;
        if (pages > size_t{1} << 26U) {
            throw std::runtime_error("the cache would have more than 2^26 pages");
        }
        for (size_t index = pages; index > 0; --index) {
            table.push_back(static_cast<int32_t>(index - 1));
        }
        call.attention.cache_pages = pages;
    }

    void cut_groups(const std::vector<uint32_t>& given)
    {
        const uint64_t total = call.grouping == CK_GROUPS_ALONG_M ? call.m : call.k;
        // A group does not start inside a byte.
        const uint64_t unit = std::min(format_of(call.a.dtype).bits, format_of(call.b.dtype).bits) == 4 ? 2 : 1;
        const bool is_even = given.size() <= 1;
        call.groups = given.empty() ? 4 : is_even ? given[0] : given.size();
        uint64_t end = 0;
        // The launcher refuses a count that is too large.
        for (uint32_t group = 0; group < std::min(call.groups, 4096U); ++group) {
            const uint64_t even_end = std::min((total * (group + 1) / call.groups + unit - 1) / unit * unit, total);
            const uint64_t size = is_even ? even_end - end : given[group];
            end += size;
            if (end > total) {
                throw std::runtime_error("the groups add up to more than " + std::to_string(total));
            }
            if (size > 0 && (end - size) % unit != 0) {
                throw std::runtime_error("with 4-bit elements, each group starts at an even index");
            }
            ends.push_back(static_cast<int32_t>(end));
            list.push_back(static_cast<int32_t>(call.has_counts != 0 ? size : end));
            groups += (group == 0 ? "" : ",") + std::to_string(call.groups == 1 ? 1 : size);
        }
    }

    std::vector<ck_input> inputs;
};
