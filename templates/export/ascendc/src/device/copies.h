// Copies between global memory and a core's buffers.
#pragma once

#include "activations.h"

namespace ck {

// Rows in global memory and in a buffer, with the bytes from one to the next in each.
struct Transfer {
    CK_DEVICE size_t global_gap() const { return count > 1 ? global_pitch - bytes : 0; }
    CK_DEVICE size_t local_gap() const { return count > 1 ? local_pitch - bytes : 0; }

    CK_DEVICE Transfer row(size_t index) const
    {
        return {global + index * global_pitch, global_pitch, local + index * local_pitch, local_pitch, 1, bytes};
    }

    GM_ADDR global;
    size_t global_pitch, local, local_pitch, count, bytes;
};

enum class Direction : uint8_t { ToL1, ToUb, FromUb };

class Copies : public Activations {
public:
    // MTE2. In L1, row-major and zN become zN, and column-major and nZ become nZ.
    template <class To, TypeId T, Order O>
    CK_DEVICE void copy_in(To to, Global<T, O> from)
    {
        constexpr bool is_in_l1 = To::SPACE == SpaceId::L1,
                       has_fractals = IS_ONE_OF<To::LAYOUT, LayoutId::Zn, LayoutId::Nz>;
        constexpr Direction direction = is_in_l1 ? Direction::ToL1 : Direction::ToUb;
        if (to.is_empty()) {
            return;
        }
        const Transfer all = transfer_of(to, from);
        if constexpr (To::TYPE != T || !(is_in_l1 || ARE_ROWS_IN_UB<To>) || To::LAYOUT == LayoutId::Zz) {
            CK_REFUSE();
        } else if constexpr (has_fractals && Global<T, O>::IS_BLOCKED) {
            copy_blocks<direction>(all);
        } else if constexpr (has_fractals) {
            nd2nz(to.at.offset, from, to.at.pitch / BLOCK, 1);
        } else if constexpr (Global<T, O>::IS_BLOCKED) {
            for (size_t strip = 0; strip < all.count; ++strip) {
                copy_blocks<direction>(strip_of(to, from, strip));
            }
        } else if constexpr (is_in_l1) {
            rows_to_l1(to, from, all);
        } else {
            copy_rows<direction>(all);
        }
    }

    // MTE3. The last strip of zN is padded with zeros.
    template <TypeId T, Order O, class From>
    CK_DEVICE void copy_out(Global<T, O> to, From from)
    {
        if constexpr (From::TYPE != T || !ARE_ROWS_IN_UB<From> || O == Order::ColMajor || O == Order::Nz) {
            CK_REFUSE();
        } else if (!from.is_empty()) {
            begin_store<T>();
            if constexpr (O == Order::Zn) {
                rows_to_strips(to, from);
            } else {
                copy_rows<Direction::FromUb>(transfer_of(from, to));
            }
            end_store();
        }
    }

    // MTE3: UB to the L1 of this block's cube core, on the 950. Rows become the rows of zN, or the columns of nZ.
    template <class To, class From>
    CK_DEVICE static void deliver(To to, From from)
    {
        if constexpr (!IS_950 || To::SPACE != SpaceId::L1 || !IS_ONE_OF<To::LAYOUT, LayoutId::Zn, LayoutId::Nz> ||
                      !ARE_ROWS_IN_UB<From> || To::TYPE != From::TYPE) {
            CK_REFUSE();
        } else if (!from.is_empty()) {
            const AscendC::DataCopyParams params(from.rows(), 1, from.rows() > 1 ? from.at.pitch / BLOCK - 1 : 0, 0);
            for (size_t strip = 0; strip < to.strips(); ++strip) {
                AscendC::DataCopy(local_at<int8_t, SpaceId::L1>(to.at.offset + strip * to.at.pitch),
                                  local_at<int8_t>(from.at.offset + strip * BLOCK), params);
            }
        }
    }

    // MTE2: fills a matrix in L1 with zeros, to the ends of its blocks.
    template <class To>
    CK_DEVICE static void clear(To to)
    {
        if constexpr (To::SPACE != SpaceId::L1) {
            CK_REFUSE();
        } else if (to.is_empty()) {
            return;
        } else if (To::LAYOUT == LayoutId::Rows) {
            zero(to.at.offset, to.lines(), to.strips() * BLOCK, to.at.pitch);
        } else if (To::LAYOUT == LayoutId::Zz) {
            zero(to.at.offset, div_ceil(to.lines(), FRACTAL), to.strips() * FRACTAL_BYTES, to.at.pitch);
        } else if (to.at.is_part) {
            zero(to.at.offset, to.strips(), to.lines() * BLOCK, to.at.pitch);
        } else {
            zero(to.at.offset, to.strips() * to.at.pitch / FRACTAL_BYTES, FRACTAL_BYTES, FRACTAL_BYTES);
        }
    }

private:
    // The most that a gap of a DataCopy can be.
    static constexpr size_t LONGEST_GAP = UINT16_MAX * BLOCK;

    // The lines of a plain matrix, or the strips of a blocked one.
    template <class Matrix, TypeId T, Order O>
    CK_DEVICE static Transfer transfer_of(Matrix local, Global<T, O> global)
    {
        constexpr bool is_blocked = Global<T, O>::IS_BLOCKED;
        return {global.at.start,
                global.pitch_bytes(),
                local.at.offset,
                local.at.pitch,
                is_blocked ? global.strips() : global.lines(),
                is_blocked ? global.lines() * BLOCK : bytes_of<T>(global.length())};
    }

    // One strip of zN in global memory, and its blocks in plain rows.
    template <class Matrix, TypeId T, Order O>
    CK_DEVICE static Transfer strip_of(Matrix local, Global<T, O> global, size_t strip)
    {
        return {global.at.start + strip * global.pitch_bytes(),
                BLOCK,
                local.at.offset + strip * BLOCK,
                local.at.pitch,
                local.rows(),
                BLOCK};
    }

    CK_DEVICE static void zero(size_t offset, size_t count, size_t bytes, size_t pitch)
    {
        const AscendC::InitConstValueParams<uint16_t> params(count, bytes / BLOCK, (pitch - bytes) / BLOCK, 0);
        AscendC::Fill(local_at<uint16_t, SpaceId::L1>(offset), params);
    }

    // The strides are the blocks in L1 from one block of a line to its next, and from one line to the next.
    template <TypeId T, Order O>
    CK_DEVICE static void nd2nz(size_t to, Global<T, O> from, size_t block_stride, size_t line_stride)
    {
        const size_t length = bytes_of<T>(from.length()) / sizeof(Moved<T>);
        AscendC::Nd2NzParams params;
        params.ndNum = 1;
        params.nValue = from.lines();
        params.dValue = length;
        params.srcNdMatrixStride = 0;
        params.srcDValue = from.lines() > 1 ? from.pitch_bytes() / sizeof(Moved<T>) : length;
        params.dstNzC0Stride = block_stride;
        params.dstNzNStride = line_stride;
        params.dstNzMatrixStride = 0;
        AscendC::DataCopy(local_at<Moved<T>, SpaceId::L1>(to), global_at<Moved<T>>(from.at.start), params);
    }

    // L1 has no DataCopyPad, but Nd2Nz takes rows of any length, and can leave them rows.
    template <class To, TypeId T, Order O>
    CK_DEVICE static void rows_to_l1(To to, Global<T, O> from, const Transfer& all)
    {
        if ((all.bytes | all.global_gap()) % BLOCK == 0) {
            copy_blocks<Direction::ToL1>(all);
        } else if (from.pitch() <= MAX_PITCH) {
            nd2nz(to.at.offset, from, 1, to.at.pitch / BLOCK);
        } else {
            for (size_t row = 0; row < to.rows(); ++row) {
                nd2nz(to.line(row).at.offset, from.line(row), 1, 1);
            }
        }
    }

    // Rows of whole blocks: one by one, if they are further apart than a gap can say.
    template <Direction DIRECTION>
    CK_DEVICE static void copy_blocks(const Transfer& all)
    {
        const bool is_far = ck::max(all.global_gap(), all.local_gap()) > LONGEST_GAP;
        for (size_t index = 0; index < (is_far ? all.count : 1); ++index) {
            const Transfer rows = is_far ? all.row(index) : all;
            const uint16_t global_gap = rows.global_gap() / BLOCK, local_gap = rows.local_gap() / BLOCK;
            const auto global = global_at<int8_t>(rows.global);
            const auto local = local_at < int8_t,
                       DIRECTION == Direction::ToL1 ? SpaceId::L1 : SpaceId::Ub > (rows.local);
            if constexpr (DIRECTION == Direction::FromUb) {
                AscendC::DataCopy(global, local,
                                  AscendC::DataCopyParams(rows.count, rows.bytes / BLOCK, local_gap, global_gap));
            } else {
                AscendC::DataCopy(local, global,
                                  AscendC::DataCopyParams(rows.count, rows.bytes / BLOCK, global_gap, local_gap));
            }
        }
    }

    // Rows of any length, between global memory and UB.
    template <Direction DIRECTION>
    CK_DEVICE static void copy_bytes(const Transfer& all)
    {
        const bool is_far = all.global_gap() > UINT32_MAX;
        for (size_t index = 0; index < (is_far ? all.count : 1); ++index) {
            const Transfer rows = is_far ? all.row(index) : all;
            const uint32_t global_gap = rows.global_gap(), local_gap = rows.local_gap() / BLOCK;
            const auto global = global_at<uint8_t>(rows.global);
            const auto local = local_at<uint8_t>(rows.local);
            if constexpr (DIRECTION == Direction::FromUb) {
                AscendC::DataCopyPad(global, local,
                                     AscendC::DataCopyExtParams(rows.count, rows.bytes, local_gap, global_gap, 0));
            } else {
                AscendC::DataCopyPad(local, global,
                                     AscendC::DataCopyExtParams(rows.count, rows.bytes, global_gap, local_gap, 0),
                                     AscendC::DataCopyPadExtParams<uint8_t>(false, 0, 0, 0));
            }
        }
    }

    template <Direction DIRECTION>
    CK_DEVICE static void copy_rows(const Transfer& all)
    {
        const bool are_blocks = (all.bytes | all.global_gap() | all.local_gap()) % BLOCK == 0;
        if (are_blocks && all.global_gap() <= LONGEST_GAP) {
            copy_blocks<DIRECTION>(all);
        } else {
            copy_bytes<DIRECTION>(all);
        }
    }

    template <TypeId T, class From>
    CK_DEVICE void rows_to_strips(Global<T, Order::Zn> to, From from)
    {
        const size_t whole = to.cols() / PER_BLOCK<T>, rest = to.cols() % PER_BLOCK<T>;
        for (size_t strip = 0; strip < whole; ++strip) {
            copy_blocks<Direction::FromUb>(strip_of(from, to, strip));
        }
        if (rest == 0) {
            return;
        }
        if constexpr (T == TypeId::I4) {
            if (rest % 2 != 0) {
                clear_last_nibbles(rows_of(from.block(0, whole * PER_BLOCK<T>, to.rows(), rest)));
            }
        }
        Transfer last = strip_of(from, to, whole);
        last.bytes = bytes_of<T>(rest);
        copy_bytes<Direction::FromUb>(last);
        const size_t source = zeros();
        for (size_t first = 0; first < to.rows(); first += ZERO_BLOCKS) {
            copy_bytes<Direction::FromUb>({last.global + first * BLOCK + last.bytes, BLOCK, source, BLOCK,
                                           ck::min(ZERO_BLOCKS, to.rows() - first), BLOCK - last.bytes});
        }
    }
};

}  // namespace ck
