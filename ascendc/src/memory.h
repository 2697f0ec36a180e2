// Device memory, as the program sees it.
//
// The simulator holds the real contents. Each allocation also has a copy here, at the address that the
// program was given, so that a kernel can follow a plain `__gm__` pointer. The copy is readable only
// during a launch, and is brought up to date after each.
#pragma once

#include <cstddef>
#include <cstdint>

namespace catlass_sim::memory {

// Null if the chip has no room.
void* Allocate(size_t bytes);
bool Free(void* start);

// Whether the address is in an allocation, or in the gap that follows each.
bool IsNear(const void* address);
bool Holds(const void* start, size_t bytes);

// An address from which nothing can be read for a long way.
void* Nowhere();

// Each may be in device memory or not.
void Copy(void* to, const void* from, size_t bytes);
void Fill(void* to, int value, size_t bytes);

// Takes the new contents of an allocation from the simulator.
void Update(uintptr_t start, size_t bytes);

void SetReadable(bool isReadable);

// After a fault in a kernel: lets it write the page, if that is device memory.
bool AllowWrite(void* address);

// Calls `write` with each aligned word that has changed in those pages since.
void CollectWrites(void (*write)(const uint8_t* address, size_t bytes));

}  // namespace catlass_sim::memory
