// The CPU's answer for a product. Its sums are exact, so the tolerance only has to cover the epilogue and one rounding.
#pragma once

#include <sstream>

#include "job.hpp"
#include "matrices.hpp"
#include "recipes.hpp"

class Reference {
public:
    explicit Reference(const Job& job) : job(job), call(job.call), epilogue(bounded::EPILOGUES.at(job.recipe.file))
    {
        for (size_t index = 0; index < job.recipe.parameter_count; ++index) {
            const ck_parameter& parameter = job.recipe.parameters[index];
            const ck_tensor& tensor = *ck_tensor_named(&call, parameter.name);
            const auto [count, rows, columns] = shape_of(parameter.role, tensor.dtype);
            const size_t line_unit = job.is_convolution() && tensor.layout == CK_NC1HWC0 ? 1 : 16;
            tensors.push_back({tensor, format_of(tensor.dtype), index + 1, line_unit, count, rows, columns});
        }
    }

    // In the order of the recipe's parameters, which start with A, B and C.
    std::vector<Matrices> tensors;

    // An output that decodes as NaN, or as the least integer, so that an element that is never written is noticed.
    static std::vector<uint8_t> blank(const Matrices& output)
    {
        return std::vector<uint8_t>(output.bytes(), output.format.is_integer() ? 0x80 : 0xff);
    }

    // What is wrong with C or with the `scales` of its rows, or nothing. All elements are compared if the CPU can do
    // that in about a second; otherwise the last, a scattered sample, and any that is not finite or looks unwritten.
    std::string check(const std::vector<uint8_t>& result, const std::vector<uint8_t>& scales) const
    {
        const Format format = c().format;
        const size_t rows = call.grouping == CK_GROUPS_ALONG_M ? job.ends.back() : c().rows, n = c().columns;
        const size_t lines = c().count * rows, depth = job.is_convolution() ? group_channels() * taps() : call.k;
        const uint64_t one_in = 1 + lines * call.n * depth / MOST_PRODUCTS;
        const uint32_t blank = format.is_integer() ? 0x80808080 & format.all_ones() : format.all_ones();
        const auto is_sampled = [&](size_t index, size_t count) {
            return index + 1 == count || scrambled(index) % one_in == 0;
        };
        for (size_t line = 0; line < lines; ++line) {
            const size_t matrix = line / rows, row = line % rows;
            double divisor = 1;
            std::vector<bounded::Bounded> own;
            if (!scales.empty()) {
                const Matrices& column = tensors.back();
                const double got = column.format.decode(column.format.load(scales, column.place(matrix, row, 0)));
                if (std::isnan(got) || is_sampled(line, lines)) {
                    if (const bounded::Bounded want = scale(matrix, row); !agrees(got, want)) {
                        return complaint("c_scale", {matrix, row}, got, want);
                    }
                }
                divisor = std::max<double>(got, FLT_MIN);
            }
            for (size_t column = 0; column < n && !std::isnan(divisor); ++column) {
                const uint32_t code = format.load(result, c().place(matrix, row, column));
                const double got = format.decode(code);
                // A reference gives a whole row at once.
                const bool is_own = epilogue.kind == bounded::Break::Reference;
                const bool is_drawn = is_own ? is_sampled(line, lines) : is_sampled(line * n + column, lines * n);
                if (code != blank && !std::isnan(got) && !is_drawn) {
                    continue;
                }
                if (is_own && own.empty()) {
                    own = by_reference(matrix, row);
                }
                const bounded::Bounded x = is_own ? own[column] : unrounded(matrix, row, column);
                const bounded::Bounded want = rounded(scales.empty() ? x : div(x, bounded::exactly(divisor)));
                if (!agrees(got, want)) {
                    return complaint("C", {matrix, row, column}, got, want);
                }
            }
        }
        return "";
    }

private:
    static constexpr uint64_t MOST_PRODUCTS = uint64_t{1} << 27U;

    const Matrices& a() const { return tensors[0]; }
    const Matrices& b() const { return tensors[1]; }
    const Matrices& c() const { return tensors[2]; }

    std::array<size_t, 3> shape_of(ck_role role, ck_dtype dtype) const
    {
        const ck_window& window = call.window;
        const size_t of_b = call.grouping == CK_GROUPS_ALONG_M ? call.groups : call.batch;
        const size_t of_c = call.grouping == CK_GROUPS_ALONG_K ? call.groups : call.batch;
        const size_t m = job.is_convolution() ? output_side(0) * output_side(1) : call.m;
        const auto blocks_in = [](size_t size, size_t block) { return (size + block - 1) / block; };
        const size_t pair = dtype == CK_E8M0 ? 2 : 1;
        switch (role) {
            case CK_A:
                return {call.batch, job.is_convolution() ? size_t{window.image[0]} * window.image[1] : m, call.k};
            case CK_B:
                if (job.is_convolution() && call.b.layout == CK_FRACTAL_Z) {
                    // The values past the last channel meet zeros in the image.
                    const size_t strip = 256 / format_of(call.b.dtype).bits;
                    return {1, (group_channels() + strip - 1) / strip * strip * taps(), call.n};
                }
                return job.is_convolution() ? std::array<size_t, 3>{call.n, taps(), group_channels()}
                                            : std::array<size_t, 3>{of_b, call.k, call.n};
            case CK_PER_ROW: return {1, m, 1};
            case CK_PER_COLUMN: return {1, 1, call.n};
            case CK_PER_HALVED_COLUMN: return {1, 1, call.n / 2};
            case CK_SCALES_OF_C: return {of_c, m, 1};
            case CK_HALVED_C:
            case CK_LIKE_HALVED_C: return {of_c, m, call.n / 2};
            case CK_PER_GROUP_OF_K: return {of_b, blocks_in(call.k, call.group_size), call.n};
            case CK_PER_BLOCK_OF_A:
                return {call.batch, blocks_in(m, call.a_block[0]), blocks_in(call.k, pair * call.a_block[1]) * pair};
            case CK_PER_BLOCK_OF_B:
                return {of_b, blocks_in(call.k, pair * call.b_block[0]) * pair, blocks_in(call.n, call.b_block[1])};
            case CK_VALUES:
            case CK_C:
            case CK_LIKE_C: break;
        }
        return {of_c, m, call.n};
    }

    size_t output_side(size_t axis) const
    {
        const ck_window& window = call.window;
        const size_t padded = window.image[axis] + window.pads[axis] + window.pads[axis + 2];
        return (padded - size_t{window.filter[axis] - 1} * window.dilations[axis] - 1) / window.strides[axis] + 1;
    }

    size_t taps() const { return size_t{call.window.filter[0]} * call.window.filter[1]; }
    size_t group_channels() const { return call.k / call.window.groups; }

    double weight_at(size_t filter, size_t tap, size_t channel) const
    {
        if (call.b.layout != CK_FRACTAL_Z) {
            return b().at(filter, tap, channel);
        }
        return b().at(0, (channel / b().strip() * taps() + tap) * b().strip() + channel % b().strip(), filter);
    }

    double convolved(size_t image, size_t pixel, size_t filter) const
    {
        const ck_window& window = call.window;
        const size_t first = filter / (call.n / window.groups) * group_channels();
        double sum = 0;
        for (size_t tap = 0; tap < taps(); ++tap) {
            // Above or to the left of the image, these wrap round to far past it.
            const size_t y = pixel / output_side(1) * window.strides[0] + tap / window.filter[1] * window.dilations[0] -
                             window.pads[0];
            const size_t x = pixel % output_side(1) * window.strides[1] + tap % window.filter[1] * window.dilations[1] -
                             window.pads[1];
            for (size_t channel = 0; channel < group_channels() && y < window.image[0] && x < window.image[1];
                 ++channel) {
                sum += a().at(image, y * window.image[1] + x, first + channel) * weight_at(filter, tap, channel);
            }
        }
        return sum;
    }

    // The part of k that one matrix of C sums over.
    std::array<size_t, 2> depths_of(size_t matrix) const
    {
        if (call.grouping != CK_GROUPS_ALONG_K) {
            return {0, call.k};
        }
        return {static_cast<size_t>(matrix == 0 ? 0 : job.ends[matrix - 1]), static_cast<size_t>(job.ends[matrix])};
    }

    double multiplied(size_t matrix, size_t row, size_t column) const
    {
        const auto [first, last] = depths_of(matrix);
        if (call.grouping == CK_GROUPS_ALONG_M) {
            matrix = std::upper_bound(job.ends.begin(), job.ends.end(), static_cast<int32_t>(row)) - job.ends.begin();
        }
        double sum = 0;
        for (size_t depth = first; depth < last; ++depth) {
            double x = a().at(matrix, row, depth), weight = b().at(matrix, depth, column);
            // The scales and any zero points follow C.
            size_t next = 3;
            if (call.group_size != 0) {
                const size_t group = depth / call.group_size;
                const bool has_zeros = tensors.size() > 4 && job.recipe.parameters[4].role == CK_PER_GROUP_OF_K;
                weight -= has_zeros ? tensors[4].at(matrix, group, column) : 0;
                weight *= tensors[next].at(matrix, group, column);
            }
            if (call.a_block[0] != 0) {
                x *= tensors[next++].at(matrix, row / call.a_block[0], depth / call.a_block[1]);
            }
            if (call.b_block[0] != 0) {
                weight *= tensors[next].at(matrix, depth / call.b_block[0], column / call.b_block[1]);
            }
            sum += x * weight;
        }
        return sum;
    }

    bounded::Inputs inputs_at(size_t matrix, size_t row, size_t column) const
    {
        return [this, matrix, row, column](const std::string& name) {
            for (size_t index = 3; index < tensors.size(); ++index) {
                if (const Matrices& it = tensors[index]; name == job.recipe.parameters[index].name) {
                    return bounded::exactly(it.at(matrix, it.rows == 1 ? 0 : row, it.columns == 1 ? 0 : column));
                }
            }
            return bounded::exactly(name == "alpha" ? call.alpha : call.beta);
        };
    }

    // An element of C, before it is quantised or rounded.
    bounded::Bounded unrounded(size_t matrix, size_t row, size_t column) const
    {
        const auto term = [&](size_t at) {
            const double sum = job.is_convolution() ? convolved(matrix, row, at) : multiplied(matrix, row, at);
            return epilogue.before(bounded::exactly(sum), inputs_at(matrix, row, at));
        };
        if (epilogue.kind == bounded::Break::None || epilogue.kind == bounded::Break::Reference) {
            return term(column);
        }
        const bool has_halves = epilogue.kind == bounded::Break::Halves;
        const size_t gate = has_halves ? column : 2 * column, up = gate + (has_halves ? call.n / 2 : 1);
        return epilogue.after(mul(silu(term(gate)), term(up)), inputs_at(matrix, row, column));
    }

    std::vector<bounded::Bounded> by_reference(size_t matrix, size_t row) const
    {
        std::vector<bounded::Bounded> xs(call.n), of_a, folded;
        for (size_t column = 0; column < call.n; ++column) {
            xs[column] = unrounded(matrix, row, column);
        }
        const auto [first, last] = depths_of(matrix);
        for (size_t depth = first; depth < last; ++depth) {
            of_a.push_back(bounded::exactly(a().at(matrix, row, depth)));
        }
        const auto along = [&](bounded::Steps steps, std::vector<bounded::Bounded> values) {
            for (size_t column = 0; column < values.size(); ++column) {
                values[column] = steps(values[column], [&](const char* name) {
                    const bool is_fold = std::isdigit(static_cast<unsigned char>(name[0])) != 0;
                    return is_fold ? folded[std::stoul(name)] : inputs_at(matrix, row, column)(name);
                });
            }
            return values;
        };
        for (const auto& [kind, runs_along_a, term] : epilogue.folds) {
            const std::vector<bounded::Bounded> terms = along(term, runs_along_a ? of_a : xs);
            const bounded::Bounded count = bounded::exactly(static_cast<double>(terms.size()));
            const bounded::Bounded whole =
                in_halves(kind == bounded::Fold::Kind::Max ? bounded::max : bounded::add, terms);
            folded.push_back(kind == bounded::Fold::Kind::Mean ? div(whole, count) : whole);
        }
        xs = along(epilogue.after, xs);
        double largest = 0;
        for (const bounded::Bounded& x : xs) {
            largest = std::isfinite(x.error) ? std::max(largest, std::fabs(x.value)) : largest;
        }
        for (bounded::Bounded& x : xs) {
            x.error += epilogue.tolerance * largest;
        }
        return xs;
    }

    bounded::Bounded scale(size_t matrix, size_t row) const
    {
        bounded::Bounded largest = bounded::exactly(0);
        for (size_t column = 0; column < c().columns; ++column) {
            const auto [value, error] = abs(unrounded(matrix, row, column));
            largest = {std::max(largest.value, value), std::max(largest.error, error)};
        }
        return div(largest, bounded::exactly(c().format.largest()));
    }

    bounded::Bounded rounded(bounded::Bounded x) const
    {
        const auto [value, error] = x;
        const Format format = c().format;
        const double largest = format.largest(),
                     held = std::clamp(value, -largest - (format.is_integer() ? 1 : 0), largest);
        const bool may_overflow = std::fabs(value) + error > largest && !format.is_integer() && call.saturates == 0;
        return {held, may_overflow ? HUGE_VAL : error + format.spacing(held) / 2};
    }

    // Put this way round, a NaN fails.
    static bool agrees(double got, bounded::Bounded want)
    {
        return !std::isfinite(want.error) || std::fabs(got - want.value) <= want.error;
    }

    static std::string complaint(const char* name, std::initializer_list<size_t> place, double got,
                                 bounded::Bounded want)
    {
        std::ostringstream message;
        message << name;
        for (const size_t index : place) {
            message << '[' << index << ']';
        }
        message << " is " << got << ", not " << want.value;
        return message.str();
    }

    const Job& job;
    const ck_call& call;
    bounded::Epilogue epilogue;
};
