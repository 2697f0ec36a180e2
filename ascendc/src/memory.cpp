#include "memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <vector>

#include "channel.h"

namespace catlass_sim::memory {
namespace {

// An overrun of up to this much is still told apart from the next allocation.
constexpr size_t GAP = size_t{1} << 26U;

// The size of each allocation, by its start.
std::map<uint8_t*, size_t> allocations;

// The pages that a kernel has written through a pointer, and what they held before.
std::map<uint8_t*, std::vector<uint8_t>> writtenPages;

// The allocation that an address is in or follows, or the end.
auto Find(const void* address)
{
    auto* byte = static_cast<uint8_t*>(const_cast<void*>(address));
    auto found = allocations.upper_bound(byte);
    if (found == allocations.begin()) {
        return allocations.end();
    }
    --found;
    return static_cast<size_t>(byte - found->first) < found->second + GAP ? found : allocations.end();
}

void* Reserve(size_t bytes)
{
    return mmap(nullptr, bytes + GAP, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

void Protect(const void* address, int protection)
{
    if (const auto found = Find(address); found != allocations.end()) {
        mprotect(found->first, found->second, protection);
    }
}

template <typename Change>
void Write(void* to, size_t bytes, Change change)
{
    Protect(to, PROT_READ | PROT_WRITE);
    change();
    if (IsNear(to)) {
        Send(Request::Write, reinterpret_cast<uintptr_t>(to), 0, to, bytes);
    }
    Protect(to, PROT_NONE);
}

}  // namespace

void* Nowhere()
{
    static void* const start = Reserve(0);
    return start;
}

void* Allocate(size_t bytes)
{
    void* start = Reserve(bytes);
    if (start == MAP_FAILED) {
        return nullptr;
    }
    Send(Request::Allocate, reinterpret_cast<uintptr_t>(start), bytes);
    const uint64_t granted = Receive().words[0];
    if (granted == 0) {
        munmap(start, bytes + GAP);
        return nullptr;
    }
    allocations[static_cast<uint8_t*>(start)] = granted;
    return start;
}

bool Free(void* start)
{
    const auto found = allocations.find(static_cast<uint8_t*>(start));
    if (found == allocations.end()) {
        return false;
    }
    // The addresses stay reserved, so that a later use of them is not taken for one of a new allocation.
    madvise(start, found->second, MADV_DONTNEED);
    allocations.erase(found);
    Send(Request::Free, reinterpret_cast<uintptr_t>(start));
    return true;
}

bool IsNear(const void* address) { return Find(address) != allocations.end(); }

bool Holds(const void* start, size_t bytes)
{
    const auto found = Find(start);
    return found != allocations.end() && bytes <= found->second &&
           static_cast<size_t>(static_cast<const uint8_t*>(start) - found->first) <= found->second - bytes;
}

void Copy(void* to, const void* from, size_t bytes)
{
    if (IsNear(from)) {
        Send(Request::Read, reinterpret_cast<uintptr_t>(from), bytes);
    }
    Protect(from, PROT_READ);
    Write(to, bytes, [&] { std::memmove(to, from, bytes); });
    Protect(from, PROT_NONE);
}

void Fill(void* to, int value, size_t bytes)
{
    Write(to, bytes, [&] { std::memset(to, value, bytes); });
}

void Update(uintptr_t start, size_t bytes)
{
    auto* address = reinterpret_cast<void*>(start);
    Protect(address, PROT_READ | PROT_WRITE);
    ReceivePayload(address, bytes);
}

void SetReadable(bool isReadable)
{
    for (const auto& [start, bytes] : allocations) {
        mprotect(start, bytes, isReadable ? PROT_READ : PROT_NONE);
    }
}

bool AllowWrite(void* address)
{
    if (!Holds(address, 1)) {
        return false;
    }
    const size_t size = getpagesize();
    uint8_t* page = static_cast<uint8_t*>(address) - reinterpret_cast<uintptr_t>(address) % size;
    writtenPages.emplace(page, std::vector<uint8_t>(page, page + size));
    return mprotect(page, size, PROT_READ | PROT_WRITE) == 0;
}

void CollectWrites(void (*write)(const uint8_t* address, size_t bytes))
{
    // A store may leave some of its bytes as they were, so a changed byte stands for its whole word.
    constexpr size_t word = sizeof(uint32_t);
    while (!writtenPages.empty()) {
        const auto written = writtenPages.extract(writtenPages.begin());
        const uint8_t *page = written.key(), *before = written.mapped().data();
        mprotect(written.key(), written.mapped().size(), PROT_READ);
        for (size_t at = 0; at < written.mapped().size(); at += word) {
            if (std::memcmp(page + at, before + at, word) != 0) {
                write(page + at, word);
            }
        }
    }
}

}  // namespace catlass_sim::memory
