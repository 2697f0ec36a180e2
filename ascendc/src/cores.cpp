#include "cores.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "channel.h"
#include "faults.h"
#include "memory.h"
#include "simulator/interface.h"

namespace catlass_sim {
namespace {

constexpr size_t STACK_BYTES = size_t{1} << 23U, GUARD_BYTES = size_t{1} << 16U, BATCH_BYTES = size_t{1} << 15U;

struct Place {
    const char* file;
    int line;
};

// One core's run of a kernel.
class Coroutine {
public:
    Coroutine(const Core& core, Entry entry, void* call, Place start)
        : core(core), place(start), entry(entry), call(call)
    {
        mprotect(stack, GUARD_BYTES, PROT_NONE);
        getcontext(&context);
        context.uc_stack = {stack, 0, STACK_BYTES};
        makecontext(&context, Start, 0);
    }

    Coroutine(const Coroutine&) = delete;
    Coroutine& operator=(const Coroutine&) = delete;
    ~Coroutine() { munmap(stack, STACK_BYTES); }

    // Runs it until it has a batch of instructions, asks for a value, or ends.
    void Resume(uint64_t value)
    {
        answer = value;
        batch.clear();
        Watchdog::Feed();
        running = this;
        swapcontext(&scheduler, &context);
        running = nullptr;
    }

    void Pause() { swapcontext(&context, &scheduler); }

    static inline Coroutine* running = nullptr;

    Core core;
    Place place;
    std::vector<uint8_t> batch;
    uint64_t answer = 0;
    bool hasEnded = false;
    bool hasWork = false;  // whether it has issued an instruction that moves or computes data

private:
    static void Start();

    static inline ucontext_t scheduler;

    Entry entry;
    void* call;
    void* stack =
        mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ucontext_t context = {};
};

// A kernel's code for the vector cores, and for the cube cores.
struct Entries {
    Entry onVector = nullptr;
    Entry onCube = nullptr;
};

struct Introduction {
    Kind kind = Kind::Unstated;
    const char* name = nullptr;
    Place place = {"", 0};
};

std::unordered_map<std::string, Entries> kernels;
Introduction* wanted = nullptr;
std::vector<uint8_t> refusal;  // of the first core of this launch that had one
double elapsedMicroseconds = 0;
bool hasFailed = false;

// The simulator's number for a line. It is told of each once.
uint64_t NumberOf(Place place)
{
    static std::map<std::pair<const char*, int>, uint64_t> numbers;
    const auto [entry, isNew] = numbers.try_emplace({place.file, place.line}, numbers.size());
    if (isNew) {
        Send(Request::Place, place.line, 0, place.file, std::strlen(place.file));
    }
    return entry->second;
}

// Seven bits to a byte, the lowest first.
void Append(std::vector<uint8_t>& batch, uint64_t word)
{
    for (; word >= 0x80; word >>= 7U) {
        batch.push_back(word | 0x80U);
    }
    batch.push_back(word);
}

void Append(Op op, const uint64_t* fields, size_t count)
{
    Coroutine& own = *Coroutine::running;
    Append(own.batch, static_cast<uint64_t>(op));
    Append(own.batch, NumberOf(own.place));
    std::for_each(fields, fields + count, [&](uint64_t field) { Append(own.batch, field); });
    own.hasWork |= op >= Op::DataCopy && op <= Op::Transpose;
}

void AppendPointerWrites()
{
    memory::CollectWrites([](const uint8_t* address, size_t bytes) {
        uint64_t fields[] = {static_cast<uint64_t>(Memory::GM), reinterpret_cast<uintptr_t>(address), bytes, 0};
        std::memcpy(&fields[3], address, bytes);
        Append(Op::Write, fields, std::size(fields));
    });
}

void Coroutine::Start()
{
    running->entry(running->call);
    AppendPointerWrites();
    running->hasEnded = true;
    running->Pause();
}

// Runs the start of a kernel on one kind of core, out of the simulator's sight, to see if it has work there.
bool HasWork(Entry entry, void* call, uint32_t blocks, bool isVector, Place start)
{
    constexpr int MOST_PAUSES = 1 << 16;
    int pauses = 0;
    for (uint32_t block = 0; block < blocks && pauses < MOST_PAUSES && refusal.empty(); ++block) {
        Coroutine trial({Kind::Unstated, isVector, block, blocks, 0, isVector ? 2U : 1U, {}, nullptr, nullptr}, entry,
                        call, start);
        while (!trial.hasEnded && !trial.hasWork && ++pauses < MOST_PAUSES) {
            trial.Resume(trial.answer);
        }
        if (trial.hasWork) {
            return true;
        }
    }
    return false;
}

// The vendor's compiler infers an unstated kind from the instructions in the kernel.
Kind InferKind(const Entries& entries, void* call, uint32_t blocks, Place start)
{
    std::fflush(stdout);
    const int output = dup(STDOUT_FILENO), nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, STDOUT_FILENO);
    const bool usesCube = HasWork(entries.onCube, call, blocks, false, start);
    const bool usesVector = usesCube && HasWork(entries.onVector, call, blocks, true, start);
    std::fflush(stdout);
    dup2(output, STDOUT_FILENO);
    close(output);
    close(nowhere);
    refusal.clear();
    return usesVector ? Kind::MixedTwo : usesCube ? Kind::Cube : Kind::Vector;
}

// Resumes cores as the simulator asks, until the launch is over. Says whether it ran to its end.
bool Serve(const Entries& entries, void* call, uint32_t blocks, const Introduction& kernel)
{
    std::map<std::tuple<bool, uint32_t, uint32_t>, Coroutine> cores;
    for (Message message = Receive();; message = Receive()) {
        const auto [isVector, block, lane, answer] = message.words;
        if (message.kind == static_cast<uint64_t>(Reply::Done)) {
            hasFailed |= message.words[0] != 0;
            elapsedMicroseconds += static_cast<double>(message.words[1]) / 1e6;
            return message.words[1] > 0;
        }
        if (message.kind == static_cast<uint64_t>(Reply::Update)) {
            memory::Update(message.words[0], message.bytes);
        } else if (!refusal.empty()) {
            Send(Request::Batch, 1, 0, refusal.data(), refusal.size());
        } else {
            Core core;
            core.kind = kernel.kind;
            core.isVector = isVector != 0;
            core.block = block;
            core.blocks = blocks;
            core.lane = lane;
            core.lanes = kernel.kind == Kind::MixedTwo ? 2 : 1;
            const Entry entry = core.isVector ? entries.onVector : entries.onCube;
            const auto found = cores.try_emplace({core.isVector, block, lane}, core, entry, call, kernel.place).first;
            Coroutine& coroutine = found->second;
            coroutine.Resume(answer);
            Send(Request::Batch, coroutine.hasEnded ? 1 : 0, 0, coroutine.batch.data(), coroutine.batch.size());
            if (coroutine.hasEnded) {
                cores.erase(found);
            }
        }
    }
}

}  // namespace

bool IsInKernel() { return Coroutine::running != nullptr; }

double ElapsedMicroseconds() { return elapsedMicroseconds; }

bool TakeFailure() { return std::exchange(hasFailed, false); }

}  // namespace catlass_sim

using namespace catlass_sim;

Core* catlass_sim_core()
{
    if (!IsInKernel()) {
        Complain("the host code makes a call that only a kernel can make");
    }
    return &Coroutine::running->core;
}

void catlass_sim_mark(const char* file, int line)
{
    constexpr std::string_view own = CATLASS_SIM_HEADERS;
    if (std::strncmp(file, own.data(), own.size()) == 0) {
        return;
    }
    if (wanted != nullptr) {
        wanted->place = {file, line};
    } else if (IsInKernel()) {
        Coroutine::running->place = {file, line};
    }
}

void catlass_sim_issue(Op op, const uint64_t* fields, size_t count)
{
    const bool isTrial = catlass_sim_core()->kind == Kind::Unstated;
    AppendPointerWrites();
    Append(op, fields, count);
    if (Coroutine::running->batch.size() >= BATCH_BYTES || (isTrial && Coroutine::running->hasWork)) {
        Coroutine::running->Pause();
    }
}

uint64_t catlass_sim_ask(Op op, const uint64_t* fields, size_t count)
{
    if (catlass_sim_core()->kind == Kind::Unstated) {
        // A trial has no simulator to ask, but global memory has its copy here.
        const bool isGlobal = op == Op::Read && fields[0] == static_cast<uint64_t>(Memory::GM);
        Coroutine::running->answer = 0;
        if (isGlobal) {
            std::memcpy(&Coroutine::running->answer, reinterpret_cast<const void*>(fields[1]), fields[2]);
        }
    }
    AppendPointerWrites();
    Append(op, fields, count);
    Coroutine::running->Pause();
    return Coroutine::running->answer;
}

void catlass_sim_refuse(Fault fault, const char* message)
{
    catlass_sim_core();
    Coroutine& own = *Coroutine::running;
    std::vector<uint64_t> fields = {static_cast<uint64_t>(fault), std::strlen(message)};
    fields.insert(fields.end(), message, message + std::strlen(message));
    const auto start = static_cast<ptrdiff_t>(own.batch.size());
    Append(Op::Refuse, fields.data(), fields.size());
    refusal.assign(own.batch.begin() + start, own.batch.end());
    own.hasEnded = true;
    own.Pause();
    __builtin_unreachable();
}

void catlass_sim_register(const char* key, bool forCube, Entry entry)
{
    (forCube ? kernels[key].onCube : kernels[key].onVector) = entry;
}

void* catlass_sim_on_device(const volatile void* pointer)
{
    const auto turn = TakeTurn();
    void* address = const_cast<void*>(pointer);
    return address == nullptr || memory::IsNear(address) ? address : memory::Nowhere();
}

bool catlass_sim_introduce(Kind kind, const char* name)
{
    if (wanted == nullptr) {
        if (!IsInKernel()) {
            Complain("the host code calls a kernel without <<<…>>>");
        }
        return false;
    }
    wanted->kind = kind;
    wanted->name = name;
    return true;
}

void catlass_sim_launch(const char* key, void* call, uint32_t blocks)
{
    const auto turn = TakeTurn();
    const Entries entries = kernels[key];
    Introduction kernel;
    wanted = &kernel;
    (entries.onVector != nullptr ? entries.onVector : entries.onCube)(call);
    wanted = nullptr;
    if (kernel.name == nullptr) {
        Complain("<<<…>>> launches a function that is not __global__");
    }
    if (kernel.kind != Kind::Vector && entries.onCube == nullptr) {
        Complain("a launch is left out of the code for the cube cores, by an #if around it");
    }
    catlass_sim_chip();
    refusal.clear();
    memory::SetReadable(true);
    const Watchdog watchdog;
    if (kernel.kind == Kind::Unstated) {
        kernel.kind = InferKind(entries, call, blocks, kernel.place);
    }
    Send(Request::Launch, static_cast<uint64_t>(kernel.kind), blocks, kernel.name, std::strlen(kernel.name));
    const bool hasEnded = Serve(entries, call, blocks, kernel);
    memory::SetReadable(false);
    std::fflush(stdout);
    if (!hasEnded) {
        // Whatever the host code would say of half a result could only mislead.
        _exit(EXIT_FAILURE);
    }
}
