// The CPU's answer for attention.
#pragma once

#include <sstream>

#include "job.hpp"
#include "matrices.hpp"

class AttentionReference {
public:
    explicit AttentionReference(const Job& job) : job(job), call(job.call), attention(call.attention)
    {
        const size_t of_q = size_t{call.batch} * attention.heads, keys = attention.page != 0 ? attention.page : call.n;
        const size_t of_k = size_t{attention.page != 0 ? attention.cache_pages : call.batch} * attention.kv_heads;
        const std::array<size_t, 3> shapes[] = {{of_q, call.m, call.k},
                                                {of_k, call.k, keys},
                                                {of_q, call.m, attention.value_head},
                                                {of_k, keys, attention.value_head}};
        for (const auto& [count, rows, columns] : shapes) {
            const ck_tensor& tensor = *ck_tensor_named(&call, job.recipe.parameters[tensors.size()].name);
            tensors.push_back({tensor, format_of(tensor.dtype), tensors.size() + 1, 1, count, rows, columns});
        }
    }

    // q, the transpose of k, the output and v.
    std::vector<Matrices> tensors;

    // What is wrong with the output, or nothing. All rows are compared if the CPU can do that in about a second;
    // otherwise the last, a scattered sample, and any that has an element which is not finite.
    std::string check(const std::vector<uint8_t>& result, const std::vector<uint8_t>& /*scales*/) const
    {
        const Matrices& output = tensors[2];
        const size_t lines = output.count * output.rows;
        const uint64_t one_in = 1 + lines * call.n * (call.k + output.columns) / MOST_PRODUCTS;
        std::vector<double> got(output.columns);
        for (size_t line = 0; line < lines; ++line) {
            const size_t head = line / output.rows, query = line % output.rows;
            for (size_t column = 0; column < got.size(); ++column) {
                got[column] = output.format.decode(output.format.load(result, output.place(head, query, column)));
            }
            const bool has_nan = std::any_of(got.begin(), got.end(), [](double it) { return std::isnan(it); });
            if (has_nan || line + 1 == lines || scrambled(line) % one_in == 0) {
                if (std::string wrong = check_row(head, query, got); !wrong.empty()) {
                    return wrong;
                }
            }
        }
        return "";
    }

private:
    static constexpr uint64_t MOST_PRODUCTS = uint64_t{1} << 26U;

    // The matrix of k and of v that has a key, and the key's place in it.
    std::array<size_t, 2> find(size_t head, size_t key) const
    {
        const size_t sequence = head / attention.heads;
        const size_t kv_head = head % attention.heads / (attention.heads / attention.kv_heads);
        if (attention.page == 0) {
            return {sequence * attention.kv_heads + kv_head, key};
        }
        const size_t page = job.table[sequence * (job.table.size() / call.batch) + key / attention.page];
        return {page * attention.kv_heads + kv_head, key % attention.page};
    }

    std::string check_row(size_t head, size_t query, const std::vector<double>& got) const
    {
        const size_t seen = attention.is_causal != 0 ? std::max<size_t>(query + 1 + call.n, call.m) - call.m : call.n;
        std::vector<double> want(got.size()), size(got.size());
        double total = 0;
        for (size_t key = 0; key < seen; ++key) {
            const auto [matrix, place] = find(head, key);
            double score = 0;
            for (size_t at = 0; at < call.k; ++at) {
                score += tensors[0].at(head, query, at) * tensors[1].at(matrix, at, place);
            }
            const double weight = std::exp(score / std::sqrt(call.k));
            total += weight;
            for (size_t column = 0; column < got.size(); ++column) {
                want[column] += weight * tensors[3].at(matrix, place, column);
                size[column] += weight * std::fabs(tensors[3].at(matrix, place, column));
            }
        }
        for (size_t column = 0; column < got.size(); ++column) {
            const double value = seen > 0 ? want[column] / total : 0;
            // Each weight is rounded to q's type, and may be subnormal there.
            const Format weights = tensors[0].format;
            const double error = seen > 0 ? (weights.spacing(1) + 0x1p-16) * size[column] / total : 0;
            const double tolerance =
                error + static_cast<double>(seen) * weights.spacing(0) + tensors[2].format.spacing(value);
            if (std::isnan(got[column]) || std::fabs(got[column] - value) > tolerance) {
                std::ostringstream words;
                words << "C[" << head << ", " << query << ", " << column << "] is " << got[column] << ", and should be "
                      << value << " within " << tolerance;
                return words.str();
            }
        }
        return "";
    }

    const Job& job;
    const ck_call& call;
    const ck_attention& attention;
};
