// The end of UB, where a call that takes several instructions keeps what lies between them.
#pragma once

#include "arithmetic.h"

namespace ck {

class Scratch : public Arithmetic {
protected:
    // The blocks of zeros at the very end, once a copy has asked for them.
    static constexpr size_t ZERO_BLOCKS = 32;

    // Frees the scratch that is taken while it lives.
    class Scope {
    public:
        CK_DEVICE explicit Scope(Scratch& scratch) : scratch(scratch), next(scratch.next) {}
        CK_DEVICE ~Scope() { scratch.next = next; }

    private:
        Scratch& scratch;
        size_t next;
    };

    CK_DEVICE void start_scratch(size_t ub_bytes)
    {
        // Ascend C's Select keeps its own operands in the first bytes.
        constexpr size_t kept_for_select = 256;
        end = ub_bytes / BLOCK * BLOCK;
        next = saturating_sub(end, SCRATCH_BYTES) + kept_for_select;
    }

    CK_DEVICE size_t room() const { return saturating_sub(end, next); }

    template <TypeId T>
    CK_DEVICE Rows<T> take_scratch(size_t rows, size_t cols)
    {
        const Rows<T> matrix{next, next_multiple_of(bytes_of<T>(cols), BLOCK), rows, cols, false};
        next += rows * matrix.pitch;
        return matrix;
    }

    // One block of an element, as a matrix of the shape of `like`.
    template <TypeId T>
    CK_DEVICE Rows<T> constant(Rows<T> like, uint32_t bits)
    {
        const Rows<T> block = take_scratch<T>(1, PER_BLOCK<T>);
        duplicate(block, bits);
        return {block.offset, 0, like.rows, like.cols, true};
    }

    // Tiles of two matrices such that one, in type T, takes at most one of `shares` equal parts of the scratch.
    template <TypeId T, class To, class From>
    CK_DEVICE Tiles tiles_of(To& to, From& from, size_t shares) const
    {
        // Whole repeats, which are whole blocks of any type.
        constexpr size_t unit = 128;
        flatten(to, from);
        return Tiles(to.rows, to.cols, max(room() / shares / bytes_of<T>(unit), 1) * unit);
    }

    // The address of the zeros, which any pipe may read.
    CK_DEVICE size_t zeros()
    {
        if (!has_zeros) {
            has_zeros = true;
            end -= ZERO_BLOCKS * BLOCK;
            duplicate(Rows<TypeId::U16>{end, BLOCK, ZERO_BLOCKS, PER_BLOCK<TypeId::U16>, false}, 0);
            // A flag would take one of the kernel's event ids.
            AscendC::PipeBarrier<PIPE_ALL>();
        }
        return end;
    }

private:
    size_t next = 0, end = 0;
    bool has_zeros = false;
};

}  // namespace ck
