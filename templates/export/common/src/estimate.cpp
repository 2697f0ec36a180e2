#include "estimate.hpp"

#include <algorithm>
#include <cmath>

#include "waves.hpp"

namespace ck {
namespace estimate {
namespace {

constexpr float VECTORS_PER_CUBE = 2;

// Groups as a batch of equal ones, since their sizes are on the device. No size is 0.
Product evenly(const ck_call& call, ck_dtype factor)
{
    Product product = product_of(call, factor);
    if (call.grouping != CK_NO_GROUPS) {
        size_t& cut = call.grouping == CK_GROUPS_ALONG_K ? product.k : product.m;
        cut = (cut + product.matrices - 1) / product.matrices;
    }
    return {std::max<size_t>(product.m, 1), std::max<size_t>(product.n, 1), std::max<size_t>(product.k, 1),
            product.matrices};
}

// A or B, as a kernel that may pad it finds it.
Source source_of(const ck_call& call, const Chip& chip, const Product& product, ck_role role)
{
    const ck_tensor& tensor = role == CK_A ? call.a : call.b;
    const bool has_rows = !is_blocked(tensor.layout) && !is_convolution(call);
    const size_t side = role == CK_A ? product.m : product.n;
    Stack stack = stack_of(call, role, tensor);
    stack.rows = role == CK_A ? side : product.k;
    stack.cols = role == CK_A ? product.k : side;
    const bool is_slow = has_rows && faster_pitch(stack, 0, chip.timing.aliased_row_cycles > 0) != 0;
    return {&chip.timing,
            tensor.dtype,
            bytes_in(tensor.dtype),
            side,
            product.k,
            has_rows ? size_of(tensor.dtype, stack.tensor.pitch) : 0,
            !has_rows || tensor.layout == (role == CK_A ? CK_ROW_MAJOR : CK_COL_MAJOR),
            Reals{},
            is_slow ? ~Mask{} : Mask{}};
}

// The last recipe fills any lanes that are left over.
Specs side_by_side(const Recipe* const* recipes, size_t count)
{
    const auto spec = [&](size_t lane) -> const Spec& { return recipes[std::min(lane, count - 1)]->spec; };
    const auto gather = [&, &a = spec(0), &b = spec(1), &c = spec(2), &d = spec(3)](auto field) {
        const auto of = [&](const Spec& it) { return static_cast<int32_t>(field(it)); };
        return Integers{of(a), of(b), of(c), of(d)};
    };
    const auto tile = [&](std::array<size_t, 3> Spec::*sizes) {
        const auto along = [&](size_t axis) {
            return reals(gather([&](const Spec& it) { return (it.*sizes)[axis]; }));
        };
        return std::array<Reals, 3>{along(0), along(1), along(2)};
    };
    const auto flag = [&](bool Spec::*member) { return -gather([&](const Spec& it) { return it.*member; }); };
    return {tile(&Spec::l1),
            tile(&Spec::l0),
            reals(gather([](const Spec& it) { return it.a_depth; })),
            gather([](const Spec& it) { return it.tail; }),
            -gather([](const Spec& it) { return it.most_k != SIZE_MAX; }),
            flag(&Spec::overlaps_loads),
            flag(&Spec::overlaps_feeds),
            flag(&Spec::shuffles_k),
            flag(&Spec::pads),
            flag(&Spec::has_epilogue),
            flag(&Spec::uses_vector_cores)};
}

// In the lanes that `are_cut`, the cells of a tile for this many cores: small, but not so thin that they mostly load.
// Rows in memory are only cut where a sector starts.
Pair cell_of(const std::array<Source, 2>& sources, const Pair& tile, Reals cores, Mask are_cut)
{
    // Loading a row of A or a column of B takes about as long as this many elements of C do.
    constexpr float load_cost = 64;
    const auto cut = [&](size_t axis, Reals count) {
        const float unit = sources[axis].runs_along_k ? FRACTAL : SECTOR / sources[axis].element_bytes;
        return pieces(tile[axis], count * unit) * unit;
    };
    Pair best = tile;
    Reals least = all(INFINITY);
    const float row_unit = sources[0].runs_along_k ? FRACTAL : SECTOR / sources[0].element_bytes;
    const Reals most_down = only_where(are_cut, min(cores, pieces(tile[0], row_unit)));
    for (Reals down = all(1); any(down <= most_down); down += 1) {
        const Reals rows = cut(0, down), cols = cut(1, floor(cores / down));
        const Reals cost = rows * cols + load_cost * (rows + cols);
        const Mask is_better = (down <= most_down) & (cost < least);
        least = is_better ? cost : least;
        best = {is_better ? min(rows, tile[0]) : best[0], is_better ? min(cols, tile[1]) : best[1]};
    }
    return best;
}

// Cuts the grid's problem into tiles, and gives their number.
Reals lay_out(Grid& grid, float matrices)
{
    const Specs& spec = grid.spec;
    const Mask is_static = spec.has(Tail::Static);
    const Pair area = cell_of(grid.sources, {all(grid.sides[0]), all(grid.sides[1])},
                              max(floor(all(grid.cores / matrices)), 1), is_static);
    Reals per_area = all(1);
    for (size_t axis = 0; axis < 2; ++axis) {
        const float side = grid.sides[axis];
        const Reals along = pieces(area[axis], spec.l1[axis]);
        // With static, every core meets its rectangle's edge, so the mean tile counts, not the largest.
        const Reals tile = grid.tile[axis] = is_static ? pieces(area[axis], along) : min(spec.l1[axis], side);
        grid.edges[axis] = max(side - (pieces(side, tile) - 1.0F) * tile, 1);
        grid.tiles[axis] = pieces(side, area[axis]) * along;
        grid.whole_strided_rows[axis] = grid.sources[axis].copies(tile, all(grid.k)).strided_rows;
        per_area *= along;
    }
    // Cores without a rectangle stay idle, so the others' waves take as long as full ones.
    return (is_static & (per_area > 1)) ? per_area * pieces(all(matrices), grid.cores) * grid.cores
                                        : matrices * grid.tiles[0] * grid.tiles[1];
}

// The launch, any padding, the full waves of tiles, the last wave as the schedule shares it out, and the adding
// up of its parts.
Reals time_us(Grid& grid, float matrices)
{
    const Specs& spec = grid.spec;
    const Timing& timing = grid.chip.timing;
    const float cores = grid.cores;
    const Reals k = all(grid.k), tiles = lay_out(grid, matrices), slices = pieces(k, spec.l1[2]);
    const Reals tail = min(max(tiles - floor(tiles / cores) * cores, 0), cores - 1);
    const Mask has_full = tiles > tail, has_tail = tail > 0;

    Reals cycles{}, ends{}, slices_each = slices;
    if (any(has_full)) {
        const Cycles own = grid.cycles({max(tiles - tail, 1), grid.tile, grid.tile, k});
        cycles = only_where(has_full, own.steady);
        ends = own.ends;
    }
    if (any(has_tail)) {
        const Reals parts = max(min(floor(cores / tiles), floor(slices / 2.0F)), 1);
        slices_each = spec.has(Tail::SplitK) ? pieces(slices, parts) : slices_each;
        slices_each = spec.has(Tail::StreamK) ? max(pieces(tail * slices, cores), 1) : slices_each;
        const Reals count = max(tail, 1);
        const Pair tile = grid.largest_of_last(count);
        const Pair cell = cell_of(grid.sources, tile, floor(cores / count), spec.has(Tail::Cut) & has_tail);
        const Cycles own = grid.cycles({count, tile, cell, min(k, slices_each * spec.l1[2])});
        cycles += only_where(has_tail, own.steady);
        ends = has_tail ? own.ends : ends;
    }

    const Reals blocks = spec.has(Tail::Whole) ? min(tiles, cores) : all(cores), workers = blocks * VECTORS_PER_CUBE;
    const Reals padding = grid.sources[0].padding_cycles(grid.chip, matrices, workers) +
                          grid.sources[1].padding_cycles(grid.chip, matrices, workers);
    // One signal gathers all cores, and another passes between a cube core and its vector cores.
    const float barrier = 2 * (timing.signal_us * grid.chip.mhz + timing.memory_latency_cycles);
    // Two parts at a time are on their way to a vector core.
    const float fetch = timing.copy_cycles + timing.memory_latency_cycles / 2;
    cycles += ends + only_where(padding > 0, padding + barrier + timing.memory_latency_cycles) +
              only_where(has_tail & (slices_each < slices), barrier + pieces(slices, slices_each) * fetch);

    const Mask splits_k = spec.has(Tail::SplitK) | spec.has(Tail::StreamK);
    const Mask only_pads = grid.factor == grid.sources[1].dtype ? spec.pads & ~spec.has_epilogue : Mask{};
    const Mask starts_vectors = splits_k | (padding > 0) | (spec.uses_vector_cores & ~only_pads);
    // As the router does, it takes each launch for a kernel's first.
    const Reals cube_us = timing.cube_launch_us + (blocks - 1.0F) * timing.core_launch_us;
    const Reals mixed_us = timing.mixed_launch_us + (blocks + workers - 1.0F) * timing.mixed_core_launch_us;
    return (starts_vectors ? max(mixed_us, timing.first_mixed_launch_us) : cube_us) + cycles / grid.chip.mhz;
}

}  // namespace
}  // namespace estimate

const Recipe* fastest(const ck_call& call, const Chip& chip, List<const Recipe*> rivals)
{
    using namespace estimate;
    // Rivals take the same types, so the cube multiplies the same one in all of them.
    const ck_dtype factor = rivals.items[0]->spec.factor;
    const Product product = evenly(call, factor);
    const std::array<Source, 2> operands{source_of(call, chip, product, CK_A), source_of(call, chip, product, CK_B)};
    Specs spec{};
    Grid grid{spec,
              chip,
              factor,
              call.c.dtype,
              real(call.cores),
              {real(product.m), real(product.n)},
              real(product.k),
              operands,
              {},
              {},
              {},
              {}};

    const Recipe* best = rivals.items[0];
    float least_us = INFINITY;
    for (size_t first = 0; first < rivals.count; first += LANES) {
        const size_t count = std::min(LANES, rivals.count - first);
        spec = side_by_side(rivals.items + first, count);
        for (size_t axis = 0; axis < 2; ++axis) {
            grid.sources[axis].slice_k = axis == 0 ? spec.a_depth : spec.l1[2];
            grid.sources[axis].is_padded = operands[axis].is_padded & spec.pads;
        }
        const Reals times = time_us(grid, real(product.matrices));
        for (size_t lane = 0; lane < count; ++lane) {
            best = times[lane] < least_us ? rivals.items[first + lane] : best;
            least_us = std::min(least_us, float{times[lane]});
        }
    }
    return best;
}

}  // namespace ck
