// Checks and times the kernels, and prints the rows that `catlass-gen calibrate` reads.

#include <cstdio>

#include "board.hpp"
#include "reference.hpp"

namespace {

constexpr const char* USAGE = R"(usage: bench SHAPES.csv [--all] [--recipe NAME] [--cores N] [--repeats N] [--device N] [--soc NAME]
  SHAPES.csv  has the column `shape` (MxNxK or BxMxNxK), or `m`, `n` and `k`; and may have `groups` and `recipe`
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
    return options.path.empty() ? throw std::runtime_error("no file of shapes is given") : options;
}

// The board's name as catlass-gen has it: Ascend950PR for Ascend950PR_9589.
std::string board_name()
{
    const std::string name = aclrtGetSocName() ? aclrtGetSocName() : "";
    for (const std::string& known : cells_of(KNOWN_SOCS, ":")) {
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

bool has_groups_column()
{
    bool has_groups = false;
    for (size_t index = 0; ck_recipe_at(index); ++index) {
        has_groups |= ck_recipe_at(index)->signature.grouping != CK_NO_GROUPS;
    }
    return has_groups;
}

struct Job {
    ck_call call;
    std::vector<int32_t> ends;
    std::string groups;
};

Job job_for(const ck_recipe& recipe, const Shape& shape, const Options& options)
{
    Job job{recipe.signature, {}, ""};
    ck_call& call = job.call;
    call.batch = shape.batch;
    call.m = shape.m;
    call.n = shape.n;
    call.k = shape.k;
    call.cores = options.cores ? options.cores : ck_cube_cores();
    if (call.grouping == CK_NO_GROUPS) {
        return job;
    }
    const uint64_t total = call.grouping == CK_GROUPS_ALONG_M ? call.m : call.k;
    const bool is_even = shape.groups.size() <= 1;
    call.groups = shape.groups.empty() ? 4 : is_even ? shape.groups[0] : shape.groups.size();
    uint64_t end = 0;
    // The launcher refuses a count that is too large.
    for (uint32_t group = 0; group < std::min(call.groups, 4096u); ++group) {
        const uint64_t size = is_even ? total * (group + 1) / call.groups - end : shape.groups[group];
        if ((end += size) > total) {
            throw std::runtime_error("the groups add up to more than " + std::to_string(total));
        }
        job.ends.push_back(static_cast<int32_t>(end));
        job.groups += (group == 0 ? "" : ",") + std::to_string(call.groups == 1 ? 1 : size);
    }
    return job;
}

// The recipe that the row names; or else the launcher's pick for each thing that the recipes compute.
std::vector<const ck_recipe*> recipes_for(const Shape& shape, const Options& options)
{
    const std::string& forced = shape.recipe.empty() ? options.recipe : shape.recipe;
    std::vector<const ck_recipe*> chosen;
    std::string why = forced.empty() ? "no recipe takes groups" : "there is no recipe `" + forced + "`";
    for (size_t index = 0; const ck_recipe* recipe = ck_recipe_at(index); ++index) {
        if (!forced.empty() && forced != recipe->name && forced != recipe->file) {
            continue;
        }
        if (!shape.groups.empty() && recipe->signature.grouping == CK_NO_GROUPS) {
            why = forced.empty() ? why : "`" + forced + "` takes no groups";
            continue;
        }
        ck_call call = job_for(*recipe, shape, options).call;
        call.recipe = options.all || !forced.empty() ? recipe->file : nullptr;
        const ck_recipe* pick = nullptr;
        if (ck_select(&call, &pick, nullptr) != CK_OK) {
            why = ck_last_error();
        } else if (pick == recipe) {
            chosen.push_back(recipe);
        }
    }
    return chosen.empty() ? throw std::runtime_error(why) : chosen;
}

// Prints a cold and a warm row if the result is right.
bool measure(Board& board, const ck_recipe& recipe, const Shape& shape, const Options& options)
{
    Job job = job_for(recipe, shape, options);
    ck_call& call = job.call;
    call.recipe = recipe.file;
    const Reference reference(call, job.ends);

    std::vector<Memory> held;
    const auto hold = [&](const auto& values) { return held.emplace_back(upload(values)).get(); };
    const auto for_step = [&](const char* step, const Input& input) {
        return reference.has_step(step) ? hold(input.bytes()) : nullptr;
    };
    std::vector<uint8_t> c = reference.blank_output();
    call.a.data = hold(reference.a.bytes());
    call.b.data = hold(reference.b.bytes());
    call.c.data = hold(c);
    call.bias.data = for_step("bias", reference.bias);
    call.residual.data = for_step("residual", reference.residual);
    call.row_scale.data = for_step("row_scale", reference.row_scale);
    call.col_scale.data = for_step("col_scale", reference.col_scale);
    call.group_list = job.ends.empty() ? nullptr : static_cast<int32_t*>(hold(job.ends));

    const auto succeed = [](ck_status status) { status == CK_OK ? void() : throw std::runtime_error(ck_last_error()); };
    size_t workspace_bytes = 0;
    succeed(ck_select(&call, nullptr, &workspace_bytes));
    const Memory workspace = allocate(workspace_bytes);
    const auto launch = [&] { succeed(ck_launch(&call, workspace.get(), workspace_bytes, board.stream)); };

    launch();
    MUST(aclrtSynchronizeStream(board.stream));
    MUST(aclrtMemcpy(c.data(), c.size(), call.c.data, c.size(), ACL_MEMCPY_DEVICE_TO_HOST));
    if (const std::string wrong = reference.check(c); !wrong.empty()) {
        std::fprintf(stderr, "error: %s: %s is wrong: %s\n", shape.place.c_str(), recipe.file, wrong.c_str());
        return false;
    }
    for (const bool is_warm : {false, true}) {
        std::printf("%s,%s,%s,%u,%s,%.2f", recipe.file, shape.text().c_str(), as_cell(options.soc).c_str(), call.cores,
                    is_warm ? "warm" : "cold", board.time_us(launch, is_warm, options.repeats));
        std::printf("%s%s\n", has_groups_column() ? "," : "", as_cell(job.groups).c_str());
    }
    std::fflush(stdout);
    return true;
}

bool run(Options options)
{
    const std::vector<Shape> shapes = read_shapes(options.path);
    Board board(options.device);
    options.soc = options.soc.empty() ? board_name() : options.soc;
    std::printf("recipe,shape,soc,cores,cache,time_us%s\n", has_groups_column() ? ",groups" : "");

    bool is_right = true;
    for (const Shape& shape : shapes) {
        try {
            for (const ck_recipe* recipe : recipes_for(shape, options)) {
                is_right &= measure(board, *recipe, shape, options);
            }
        } catch (const std::exception& error) {
            std::fprintf(stderr, "error: %s: %s\n", shape.place.c_str(), error.what());
            is_right = false;
        }
    }
    return is_right;
}

} // namespace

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
