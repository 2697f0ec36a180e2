// The chip's instructions on raw addresses, with the special registers that each depends on.
#pragma once

#include <cstdint>

#include "simulator/interface.h"
#include "simulator/numbers.h"

namespace catlass_sim {

constexpr uint32_t BLOCK_BYTES = 32, REPEAT_BYTES = 256;

// A pointer in global memory, or an offset in a buffer.
struct Address {
    Memory memory;
    uint64_t at;

    Address operator+(uint64_t bytes) const { return {memory, at + bytes}; }
};

inline Registers& OwnRegisters() { return catlass_sim_core()->registers; }

template <typename... Fields>
void Issue(Op op, Fields... fields)
{
    const uint64_t words[] = {static_cast<uint64_t>(fields)..., 0};
    catlass_sim_issue(op, words, sizeof...(fields));
}

template <typename... Fields>
uint64_t Ask(Op op, Fields... fields)
{
    const uint64_t words[] = {static_cast<uint64_t>(fields)..., 0};
    return catlass_sim_ask(op, words, sizeof...(fields));
}

inline void Require(bool condition, const char* message, Fault fault = Fault::IllegalField)
{
    if (!condition) {
        catlass_sim_refuse(fault, message);
    }
}

// For a name that libraries mention where they do not use it.
#define CATLASS_SIM_LACKS(name)                                                           \
    template <typename... Arguments>                                                      \
    [[noreturn]] void name(const Arguments&... /*unused*/)                                \
    {                                                                                     \
        catlass_sim_refuse(::catlass_sim::Fault::Aborted,                                 \
                           "after this call comes " #name ", which the simulator lacks"); \
    }

// Both kinds of core run the code of a mixed kernel, and each skips the instructions of the other.
inline bool Reaches(Memory memory)
{
    const Core& core = *catlass_sim_core();
    const bool isMixed = core.kind != Kind::Vector && core.kind != Kind::Cube;
    return !isMixed || memory == Memory::GM || (memory == Memory::UB) == core.isVector;
}

template <typename... Fields>
void Move(Op op, Address to, Address from, Fields... fields)
{
    if (Reaches(from.memory == Memory::GM ? to.memory : from.memory)) {
        Issue(op, to.memory, to.at, from.memory, from.at, fields...);
    }
}

// A move that follows the atomic mode, if it stores to global memory.
template <typename... Fields>
void Store(Op op, Address to, Address from, Fields... fields)
{
    Move(op, to, from, OwnRegisters().atomic, OwnRegisters().atomicType, fields...);
}

struct Bursts {
    uint32_t count;
    uint32_t length;
    uint32_t sourceGap;
    uint32_t targetGap;
};

// `widens` is the type of a 16-bit bias that becomes f32 on its way to the bias table.
inline void CopyBlocks(Address to, Address from, Bursts bursts, Number widens = Number::F32)
{
    Store(Op::DataCopy, to, from, bursts.count, bursts.length, bursts.sourceGap, bursts.targetGap, widens);
}

// The padding is in bytes, and holds what the padding register does.
inline void CopyBytes(Address to, Address from, Bursts bursts, uint32_t left = 0, uint32_t right = 0)
{
    const Registers& registers = OwnRegisters();
    Store(Op::DataCopyPad, to, from, bursts.count, bursts.length, bursts.sourceGap, bursts.targetGap, left, right,
          registers.hasCopyPadding, registers.copyPadding);
}

// One operand of a vector instruction.
struct Blocks {
    uint64_t at = 0;
    uint32_t blockStride = 1;
    uint32_t repeatStride = 8;
};

// A family of vector instructions, and up to three modes of it.
struct Operation {
    template <typename A = int, typename B = int, typename C = int>
    Operation(Family family, A a = {}, B b = {}, C c = {})
        : family(family), modes{static_cast<uint64_t>(a), static_cast<uint64_t>(b), static_cast<uint64_t>(c)}
    {
    }

    Operation(Math math) : Operation(Family::Math, math) {}

    Family family;
    uint64_t modes[3];
};

inline void Compute(Operation operation, Number number, uint32_t repeats, Blocks to, Blocks x = {}, Blocks y = {},
                    uint64_t scalar = 0)
{
    if (Reaches(Memory::UB)) {
        const Registers& registers = OwnRegisters();
        Issue(Op::Vector, operation.family, operation.modes[0], operation.modes[1], operation.modes[2], number, to.at,
              to.blockStride, to.repeatStride, x.at, x.blockStride, x.repeatStride, y.at, y.blockStride, y.repeatStride,
              scalar, registers.maskIsCount, registers.mask[0], registers.mask[1], repeats, registers.saturates);
    }
}

template <typename T>
T ReadScalar(Address from)
{
    static_assert(WIDTH<T> >= 8, "the simulator's GetValue takes whole bytes");
    return FromBits<T>(Reaches(from.memory) ? Ask(Op::Read, from.memory, from.at, sizeof(T)) : 0);
}

template <typename T>
void WriteScalar(Address to, T value)
{
    static_assert(WIDTH<T> >= 8, "the simulator's SetValue takes whole bytes");
    if (Reaches(to.memory)) {
        Issue(Op::Write, to.memory, to.at, sizeof(T), BitsOf(value));
    }
}

inline Address InGlobalMemory(const volatile void* pointer)
{
    return {Memory::GM, reinterpret_cast<uintptr_t>(pointer)};
}

}  // namespace catlass_sim
