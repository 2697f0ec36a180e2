// The C interface between a program and the simulator. Everything else in these headers is built on it.
#pragma once

#include <cstddef>
#include <cstdint>

#define CATLASS_SIM_EXPORT __attribute__((visibility("default")))

namespace catlass_sim {

// The simulator reads these as numbers, so each keeps the order of its list there.
enum class Op : uint8_t {
    SetFlag,
    WaitFlag,
    Barrier,
    Signal,
    Await,
    DataCopy,
    DataCopyPad,
    Nd2Nz,
    Fill,
    LoadData,
    LoadDataV2,
    LoadDataWithTranspose,
    Load3d,
    Mmad,
    Fixpipe,
    Vector,
    Transpose,
    Read,
    Write,
    Flush,
    GatheredCount,
    Dn2Nz,
    LoadDataMx,
    Refuse,
};
enum class Memory : uint8_t { GM, L1, L0A, L0B, L0C, BT, FB, UB, L0A_MX, L0B_MX };
enum class Number : uint8_t { I4, I8, U8, I16, U16, I32, U32, I64, F8e4m3, F8e5m2, F16, Bf16, F32, F4e2m1, E8m0 };
enum class Math : uint8_t {
    Duplicate,
    Copy,
    Abs,
    Exp,
    Ln,
    Sqrt,
    Rsqrt,
    Reciprocal,
    Relu,
    Not,
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    And,
    Or,
    AddRelu,
    SubRelu,
    Adds,
    Muls,
    Maxs,
    Mins,
    LeakyRelu,
    ShiftLeft,
    ShiftRight,
    Axpy,
    MulAddDst,
    FusedMulAdd,
    MulAddRelu,
};
enum class Family : uint8_t {
    Math,
    Cast,
    Compare,
    CompareScalar,
    Select,
    Reduce,
    Brcb,
    Gather,
    Gatherb,
    GatherMask,
};
enum class Atomic : uint8_t { Off, Add, Max, Min };
enum class Fault : uint8_t { OutOfBounds, IllegalPath, IllegalField, Deadlock, Aborted };

// Which cores run a kernel. A mixed one has one or two vector cores beside each cube core.
enum class Kind : uint8_t { Unstated, Vector, Cube, MixedOne, MixedTwo };

constexpr uint32_t SYSTEM_WORKSPACE_BYTES = 1U << 24U;

// The figures of the simulated chip.
struct Chip {
    uint64_t cubeCores;
    uint64_t vectorCores;
    uint64_t bytes[10];  // by `Memory`
    uint64_t l2Bytes;
    uint64_t mhz;
    uint64_t architecture;  // as in __NPU_ARCH__
    char name[64];

    uint64_t BytesOf(Memory memory) const { return bytes[static_cast<size_t>(memory)]; }
};

// The size of an image for the 3-D load, and its padding: left, right, top and bottom.
struct FeatureMap {
    uint16_t height;
    uint16_t width;
    uint8_t padding[4];
};

// A core's special registers, which its later instructions depend on.
struct Registers {
    uint64_t mask[2] = {UINT64_MAX, UINT64_MAX};
    bool maskIsCount = false;
    Atomic atomic = Atomic::Off;
    Number atomicType = Number::F32;
    bool saturates = false;
    bool multipliesInHf32 = false;
    bool hasCopyPadding = false;
    uint64_t copyPadding = 0;
    uint16_t castScale = 0x3c00;  // 1, as a half
    uint64_t comparison = 0;      // where in UB the result of a comparison lies
    uint64_t lastSum = 0;         // the bits of the result of ReduceSum
    FeatureMap featureMaps[2] = {};
    uint32_t imagePadding = 0;
    uint64_t fixpipeScale = 0;
    uint64_t fixpipeScales = 0;  // their address in the fixpipe's buffer
    uint32_t fixpipeMatrices[3] = {1, 0, 0};
};

// The core that is running.
struct Core {
    Kind kind = Kind::Unstated;
    bool isVector = false;
    uint32_t block = 0;
    uint32_t blocks = 0;
    uint32_t lane = 0;
    uint32_t lanes = 1;
    Registers registers;
    uint8_t* systemWorkspace = nullptr;
    void* pipe = nullptr;  // its TPipe
};

using Entry = void (*)(void* call);

}  // namespace catlass_sim

extern "C" {
// Ends the program if no kernel is running.
CATLASS_SIM_EXPORT catlass_sim::Core* catlass_sim_core();
CATLASS_SIM_EXPORT const catlass_sim::Chip* catlass_sim_chip();

// Gives the instructions that follow this line, unless it is in one of the simulator's own headers.
CATLASS_SIM_EXPORT void catlass_sim_mark(const char* file, int line);
CATLASS_SIM_EXPORT void catlass_sim_issue(catlass_sim::Op op, const uint64_t* fields, size_t count);
// Issues an instruction of the scalar unit, and waits for its value.
CATLASS_SIM_EXPORT uint64_t catlass_sim_ask(catlass_sim::Op op, const uint64_t* fields, size_t count);
// Ends the launch with a hazard.
[[noreturn]] CATLASS_SIM_EXPORT void catlass_sim_refuse(catlass_sim::Fault fault, const char* message);

// A kernel is compiled once for each kind of core. `key` is the same in both.
CATLASS_SIM_EXPORT void catlass_sim_register(const char* key, bool forCube, catlass_sim::Entry entry);
CATLASS_SIM_EXPORT void catlass_sim_launch(const char* key, void* call, uint32_t blocks);
// A kernel's argument as the chip sees it: a pointer to the host's memory leads nowhere.
CATLASS_SIM_EXPORT void* catlass_sim_on_device(const volatile void* pointer);
// Starts every kernel. If it gives true, only the kind and the name were wanted.
CATLASS_SIM_EXPORT bool catlass_sim_introduce(catlass_sim::Kind kind, const char* name);
}
