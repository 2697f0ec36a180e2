// Checks and times the kernels, and prints the rows that `catlass-gen calibrate` reads.

#include <cstdio>

#include "attention.hpp"
#include "board.hpp"
#include "reference.hpp"

namespace {

constexpr const char* USAGE =
    R"(usage: bench [SHAPES.csv] [--all] [--recipe NAME] [--cores N] [--repeats N] [--device N] [--soc NAME]
  SHAPES.csv  has the column `shape` (MxNxK or BxMxNxK), or `m`, `n` and `k`; and may have `groups`, `recipe`,
              `pitch`, and for a convolution `filter`, `stride`, `padding` and `dilation`. For attention,
              it has BxHxQxKV and `kv_heads`. Without it, each recipe runs at one small shape
  --all       run every recipe that can serve a shape, not only the launcher's picks
  --recipe    run only this recipe, in rows that name none
  --cores     the most cube cores to use [default: all]
  --repeats   the launches whose median is printed [default: 11]
  --device    the device's number [default: 0]
  --soc       what to print as `soc` [default: the board's name]
)";

struct Options {
    std::string path, recipe, soc;
    bool all = false;
    uint32_t cores = 0, repeats = 11, device = 0;
};

Options read_options(const std::vector<std::string>& words)
{
    Options options;
    for (size_t at = 0; at < words.size(); ++at) {
        const std::string& word = words[at];
        const auto value = [&] {
            return ++at < words.size() ? words[at] : throw std::runtime_error(word + " needs a value");
        };
        if (word == "--all") {
            options.all = true;
        } else if (word == "--recipe") {
            options.recipe = value();
        } else if (word == "--soc") {
            options.soc = value();
        } else if (word == "--cores") {
            options.cores = whole_number(value(), word, 1);
        } else if (word == "--repeats") {
            options.repeats = whole_number(value(), word, 1);
        } else if (word == "--device") {
            options.device = whole_number(value(), word, 0);
        } else if (word[0] != '-' && options.path.empty()) {
            options.path = word;
        } else {
            throw std::runtime_error("unexpected `" + word + "`");
        }
    }
    return options;
}

// The board's name as catlass-gen has it: Ascend950PR for Ascend950PR_9589.
std::string board_name()
{
    const std::string name = aclrtGetSocName() ? aclrtGetSocName() : "";
    for (std::string known : KNOWN_SOCS) {
        if (name == known || name.rfind(known + "_", 0) == 0) {
            return known;
        }
    }
    const char* assumed = ck_recipe_at(0)->soc;
    std::fprintf(stderr, "warning: catlass-gen knows no `%s`, so the rows say %s; see --soc\n", name.c_str(), assumed);
    return assumed;
}

std::string as_cell(const std::string& cell)
{
    std::string text;
    for (const char c : cell) {
        text.append(c == '"' ? 2 : 1, c);
    }
    return cell.find_first_of(",\"\n") == std::string::npos ? cell : '"' + text + '"';
}

// The columns that only some tables have.
struct Columns {
    explicit Columns(const std::vector<Shape>& shapes)
    {
        for (size_t index = 0; const ck_recipe* recipe = ck_recipe_at(index); ++index) {
            has_groups |= recipe->signature.grouping != CK_NO_GROUPS;
        }
        for (const Shape& shape : shapes) {
            has_groups |= !shape.groups.empty();
            for (size_t index = 0; index < DETAILS.size(); ++index) {
                has_detail[index] |= !shape.details[index].empty();
            }
        }
    }

    template <class Details>
    std::string cells(const std::string& groups, const Details& details) const
    {
        std::string text = has_groups ? "," + as_cell(groups) : "";
        for (size_t index = 0; index < DETAILS.size(); ++index) {
            text += has_detail[index] ? "," + as_cell(details[index]) : "";
        }
        return text;
    }

    bool has_groups = false;
    std::array<bool, DETAILS.size()> has_detail{};
};

// Whether a row is of the kind that a recipe takes. Four sizes alone are a batch, unless the recipe is forced.
bool suits(const ck_recipe& recipe, const Shape& shape, bool is_forced)
{
    const ck_call& own = recipe.signature;
    const bool has_groups = own.grouping != CK_NO_GROUPS;
    if (own.attention.value_head != 0 || shape.kv_heads != 0) {
        return own.attention.value_head != 0 && !shape.is_convolution() && shape.groups.empty() &&
               (shape.kv_heads != 0 || is_forced);
    }
    return (own.window.filter[0] != 0) == shape.is_convolution() &&
           (has_groups ? shape.sizes[0] == 1 : shape.groups.empty() || shape.is_convolution());
}

bool is_named(const ck_recipe& recipe, const std::string& name)
{
    return name.empty() || name == recipe.name || name == recipe.file;
}

// The recipe that the row names; or else the launcher's pick for each thing that the recipes compute.
std::vector<const ck_recipe*> recipes_for(const Shape& shape, const Options& options)
{
    const std::string& forced = shape.recipe.empty() ? options.recipe : shape.recipe;
    std::vector<const ck_recipe*> chosen;
    std::string why = "there is no recipe `" + forced + "`";
    bool has_tried = false;
    for (size_t index = 0; const ck_recipe* recipe = ck_recipe_at(index); ++index) {
        if (is_named(*recipe, forced) && !suits(*recipe, shape, !forced.empty()) && !has_tried) {
            why = (forced.empty() ? "no recipe" : "`" + forced + "` does not") +
                  std::string(forced.empty() ? " takes" : " take") +
                  " this kind of row; only a convolution has a `filter`, only attention has `kv_heads`, and a plain "
                  "product has no `groups`";
        }
        if (!is_named(*recipe, forced) || !suits(*recipe, shape, !forced.empty())) {
            continue;
        }
        Job job(*recipe, shape, options.cores);
        job.call.recipe = options.all || !forced.empty() ? recipe->file : nullptr;
        const ck_recipe* pick = nullptr;
        has_tried = true;
        if (ck_select(&job.call, &pick, nullptr) != CK_OK) {
            why = ck_last_error();
        } else if (pick == recipe) {
            chosen.push_back(recipe);
        }
    }
    return chosen.empty() ? throw std::runtime_error(why) : chosen;
}

// For each recipe, a shape with ragged tiles; or a plain one, if it cannot take that.
std::vector<Shape> small_shapes(const Options& options)
{
    const Header header("shape,filter,padding,kv_heads");
    std::vector<Shape> shapes;
    for (size_t index = 0; const ck_recipe* recipe = ck_recipe_at(index); ++index) {
        const char* ragged = recipe->parameters[2].role == CK_HALVED_C ? "131x554x302" : "131x277x302";
        ragged = recipe->signature.attention.value_head != 0 ? "2x4x37x601,,,2" : ragged;
        Shape shape = header.read(recipe->signature.window.filter[0] != 0 ? "2x20x9x11,24x3x3,1" : ragged);
        Job job(*recipe, shape, options.cores);
        job.call.recipe = recipe->file;
        if (ck_select(&job.call, nullptr, nullptr) != CK_OK) {
            shape = header.read(shape.is_convolution() ? "2x16x9x11,24x1x1" : "128x256x16");
        }
        shape.place = shape.recipe = recipe->file;
        if (is_named(*recipe, options.recipe)) {
            shapes.push_back(shape);
        }
    }
    return shapes.empty() ? throw std::runtime_error("there is no recipe `" + options.recipe + "`") : shapes;
}

// Prints a cold and a warm row if the result is right.
template <class Answer>
bool measure(Board& board, const ck_recipe& recipe, const Shape& shape, const Options& options, const Columns& columns)
{
    Job job(recipe, shape, options.cores);
    ck_call& call = job.call;
    call.recipe = recipe.file;
    const Answer reference(job);
    const bool has_scales = recipe.parameters[recipe.parameter_count - 1].role == CK_SCALES_OF_C;
    std::vector<uint8_t> c = Reference::blank(reference.tensors[2]);
    std::vector<uint8_t> scales = has_scales ? Reference::blank(reference.tensors.back()) : std::vector<uint8_t>();
    std::vector<Memory> held;
    const auto hold = [&](const auto& values) { return held.emplace_back(upload(values)).get(); };
    for (size_t index = 0; index < recipe.parameter_count; ++index) {
        const ck_parameter& parameter = recipe.parameters[index];
        job.tensor(parameter.name).data = index == 2                         ? hold(c)
                                          : parameter.role == CK_SCALES_OF_C ? hold(scales)
                                                                             : hold(reference.tensors[index].stored());
    }
    if (!job.table.empty()) {
        call.attention.lengths = hold(std::vector<int32_t>(call.batch, static_cast<int32_t>(call.n)));
        call.attention.block_table = hold(job.table);
    }
    if (!job.list.empty()) {
        const std::vector<int64_t> wide_list(job.list.begin(), job.list.end());
        call.group_list = call.list_is_i64 != 0 ? hold(wide_list) : hold(job.list);
    }

    const auto succeed = [](ck_status status) { status == CK_OK ? void() : throw std::runtime_error(ck_last_error()); };
    size_t workspace_bytes = 0;
    succeed(ck_select(&call, nullptr, &workspace_bytes));
    const Memory workspace = allocate(workspace_bytes);
    const auto launch = [&] { succeed(ck_launch(&call, workspace.get(), workspace_bytes, board.stream)); };
    const double first_us = board.time_us(launch);
    MUST(aclrtMemcpy(c.data(), c.size(), call.c.data, c.size(), ACL_MEMCPY_DEVICE_TO_HOST));
    if (has_scales) {
        MUST(aclrtMemcpy(scales.data(), scales.size(), call.c_scale.data, scales.size(), ACL_MEMCPY_DEVICE_TO_HOST));
    }
    if (const std::string wrong = reference.check(c, scales); !wrong.empty()) {
        std::fprintf(stderr, "error: %s: %s is wrong: %s\n", shape.place.c_str(), recipe.file, wrong.c_str());
        return false;
    }
    for (const bool is_warm : {false, true}) {
        // The simulator's L2 starts without these tensors, and it gives the same time at each try.
        const double time_us = !IS_SIMULATED ? board.median_us(launch, is_warm, options.repeats)
                               : is_warm     ? board.time_us(launch)
                                             : first_us;
        std::printf("%s,%s,%s,%u,%s,%.2f%s\n", recipe.file, shape.text(job.is_attention()).c_str(),
                    as_cell(options.soc).c_str(), call.cores, is_warm ? "warm" : "cold", time_us,
                    columns.cells(job.groups, shape.details).c_str());
    }
    std::fflush(stdout);
    return true;
}

bool run(Options options)
{
    std::vector<Shape> shapes = options.path.empty() ? std::vector<Shape>() : read_shapes(options.path);
    Board board(options.device);
    options.soc = options.soc.empty() ? board_name() : options.soc;
    options.cores = options.cores != 0 ? options.cores : ck_cube_cores();
    shapes = options.path.empty() ? small_shapes(options) : shapes;
    const Columns columns(shapes);
    // `calibrate` must not take a simulated time for a measured one.
    std::printf("recipe,shape,soc,cores,cache,%s%s\n", IS_SIMULATED ? "simulated_us" : "time_us",
                columns.cells("groups", DETAILS).c_str());
    bool is_right = true;
    for (const Shape& shape : shapes) {
        try {
            for (const ck_recipe* recipe : recipes_for(shape, options)) {
                const bool is_attention = recipe->signature.attention.value_head != 0;
                is_right &= (is_attention ? measure<AttentionReference> : measure<Reference>)(board, *recipe, shape,
                                                                                              options, columns);
            }
        } catch (const std::exception& error) {
            std::fprintf(stderr, "error: %s: %s\n", shape.place.c_str(), error.what());
            is_right = false;
        }
    }
    return is_right;
}

}  // namespace

int main(int count, char** arguments)
{
    const std::vector<std::string> words(arguments + 1, arguments + count);
    if (std::find(words.begin(), words.end(), "--help") != words.end()) {
        std::fputs(USAGE, stdout);
        return 0;
    }
    int failure = 2;
    try {
        const Options options = read_options(words);
        failure = 1;
        return run(options) ? 0 : failure;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "error: %s\n%s", error.what(), failure == 2 ? USAGE : "");
        return failure;
    }
}
