// Reads a CSV file with the column `shape`, or `m`, `n`, `k` and perhaps `batch`; and perhaps `groups`,
// `recipe`, `pitch`, `kv_heads`, and for a convolution `filter`, `stride`, `padding` and `dilation`.
#pragma once

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <fstream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "catlass_kernels.h"

// The columns that complete a shape, and that go to the output as they are.
constexpr std::array<const char*, 6> DETAILS = {"pitch", "filter", "stride", "padding", "dilation", "kv_heads"};

struct Shape {
    bool is_convolution() const { return filters != 0; }

    std::string text(bool is_attention) const
    {
        std::string text = sizes[0] != 1 || is_convolution() || is_attention ? std::to_string(sizes[0]) + "x" : "";
        return text + std::to_string(sizes[1]) + "x" + std::to_string(sizes[2]) + "x" + std::to_string(sizes[3]);
    }

    std::string place;
    // The batch, m, n and k; or the images, their channels, rows and columns; or the sequences, heads, queries and
    // keys.
    std::array<uint32_t, 4> sizes{};
    // Each group's size; or one number, which is a count of even groups.
    std::vector<uint32_t> groups;
    std::map<std::string, uint32_t> pitches;
    uint32_t filters = 0, kv_heads = 0;
    ck_window window{};
    std::string recipe;
    std::array<std::string, DETAILS.size()> details;
};

inline std::string trimmed(const std::string& text)
{
    const size_t first = text.find_first_not_of(" \t\r");
    return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(" \t\r") + 1 - first);
}

inline std::vector<std::string> cells_of(const std::string& line, const std::string& separators)
{
    std::vector<std::string> cells(1);
    bool is_quoted = false;
    for (size_t at = 0; at < line.size(); ++at) {
        if (line[at] == '"' && is_quoted && at + 1 < line.size() && line[at + 1] == '"') {
            cells.back() += line[++at];
        } else if (line[at] == '"') {
            is_quoted = !is_quoted;
        } else if (!is_quoted && separators.find(line[at]) != std::string::npos) {
            cells.emplace_back();
        } else {
            cells.back() += line[at];
        }
    }
    if (is_quoted) {
        throw std::runtime_error("a quote is not closed");
    }
    std::transform(cells.begin(), cells.end(), cells.begin(), trimmed);
    return cells;
}

inline uint32_t whole_number(const std::string& text, const std::string& what, uint32_t least)
{
    const bool is_digits =
        !text.empty() && text.size() <= 10 && text.find_first_not_of("0123456789") == std::string::npos;
    if (!is_digits || std::stoull(text) < least || std::stoull(text) > (1u << 30)) {
        throw std::runtime_error(what + " must be a whole number from " + std::to_string(least) + " to 2^30, not `" +
                                 text + "`");
    }
    return static_cast<uint32_t>(std::stoull(text));
}

// Numbers of which there are `count`, or a divisor of it. They are then repeated.
inline void read_numbers(const std::string& cell, const char* column, uint32_t least, uint32_t* numbers, size_t count)
{
    const std::vector<std::string> given = cells_of(cell.empty() ? std::to_string(least) : cell, "xX,");
    if (count % given.size() != 0) {
        throw std::runtime_error("`" + std::string(column) + "` cannot be `" + cell + "`");
    }
    for (size_t at = 0; at < count; ++at) {
        numbers[at] = whole_number(given[at % given.size()], "each of `" + std::string(column) + "`", least);
    }
}

// Fills in what a shape's details say.
inline void read_details(Shape& shape)
{
    const auto& [pitch, filter, stride, padding, dilation, kv_heads] = shape.details;
    shape.kv_heads = kv_heads.empty() ? 0 : whole_number(kv_heads, "`kv_heads`", 1);
    for (const std::string& one : pitch.empty() ? std::vector<std::string>() : cells_of(pitch, ",")) {
        const std::vector<std::string> sides = cells_of(one, "=");
        if (sides.size() != 2) {
            throw std::runtime_error("`pitch` is as in a=4100,b=4104, not `" + pitch + "`");
        }
        shape.pitches[sides[0]] = whole_number(sides[1], "a pitch", 1);
    }
    if (filter.empty()) {
        return (stride + padding + dilation).empty() ? void()
                                                     : throw std::runtime_error("a convolution needs its `filter`");
    }
    const std::vector<std::string> sides = cells_of(filter, "xX,");
    if (sides.size() != 3) {
        throw std::runtime_error("`filter` is OxRxS, not `" + filter + "`");
    }
    shape.filters = whole_number(sides[0], "each of `filter`", 1);
    read_numbers(sides[1] + "x" + sides[2], "filter", 1, shape.window.filter, 2);
    read_numbers(stride, "stride", 1, shape.window.strides, 2);
    read_numbers(padding, "padding", 0, shape.window.pads, 4);
    read_numbers(dilation, "dilation", 1, shape.window.dilations, 2);
}

class Header {
public:
    explicit Header(std::string line)
    {
        std::transform(line.begin(), line.end(), line.begin(), [](unsigned char c) { return std::tolower(c); });
        const size_t found = line.find_first_of(",;\t");
        separator = found == std::string::npos ? "," : line.substr(found, 1);
        names = cells_of(line, separator);
        if (!has("shape") && !(has("m") && has("n") && has("k"))) {
            throw std::runtime_error("the header needs the column `shape`, or `m`, `n` and `k`");
        }
    }

    Shape read(const std::string& line) const
    {
        const std::vector<std::string> cells = cells_of(line, separator);
        if (cells.size() > names.size()) {
            throw std::runtime_error("the row has more cells than the header; quote a cell that has a comma in it");
        }
        const auto cell = [&](const char* name) { return column(name) < cells.size() ? cells[column(name)] : ""; };
        std::vector<std::string> sizes{cell("batch"), cell("m"), cell("n"), cell("k")};
        if (!cell("shape").empty() || !has("m")) {
            sizes = cells_of(cell("shape"), "xX*,");
            if (sizes.size() != 3 && sizes.size() != 4) {
                throw std::runtime_error("`shape` is MxNxK or BxMxNxK, not `" + cell("shape") + "`");
            }
            sizes.insert(sizes.begin(), 4 - sizes.size(), "");
        }
        Shape shape;
        shape.sizes = {sizes[0].empty() ? 1 : whole_number(sizes[0], "the batch", 1), whole_number(sizes[1], "m", 1),
                       whole_number(sizes[2], "n", 1), whole_number(sizes[3], "k", 1)};
        std::transform(DETAILS.begin(), DETAILS.end(), shape.details.begin(), cell);
        read_details(shape);
        shape.recipe = cell("recipe");
        if (!cell("groups").empty()) {
            for (const std::string& size : cells_of(cell("groups"), "xX,")) {
                shape.groups.push_back(whole_number(size, "each of `groups`", 0));
            }
        }
        return shape;
    }

private:
    size_t column(const char* name) const { return std::find(names.begin(), names.end(), name) - names.begin(); }
    bool has(const char* name) const { return column(name) < names.size(); }

    std::string separator;
    std::vector<std::string> names;
};

inline std::vector<Shape> read_shapes(const std::string& path)
{
    std::ifstream file(path);
    if (!file) {
        throw std::runtime_error("cannot read " + path);
    }
    std::vector<Header> header;
    std::vector<Shape> shapes;
    std::string line;
    for (size_t number = 1; std::getline(file, line); ++number) {
        const std::string place = path + ":" + std::to_string(number);
        line.erase(0, line.rfind("\xEF\xBB\xBF", 0) == 0 ? 3 : 0);
        if (line.find_first_not_of(" \t\r,;") == std::string::npos || line[0] == '#') {
            continue;
        }
        try {
            if (header.empty()) {
                header.emplace_back(line);
            } else {
                shapes.push_back(header[0].read(line));
                shapes.back().place = place;
            }
        } catch (const std::runtime_error& error) {
            throw std::runtime_error(place + ": " + error.what());
        }
    }
    if (shapes.empty()) {
        throw std::runtime_error(path + " has no shape in it");
    }
    return shapes;
}
