// The socket to catlass-gen, which runs the simulator in a process of its own. `program/channel.rs` in
// the runtime crate describes the messages.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>

namespace catlass_sim {

enum class Request : uint8_t { Chip, Place, Allocate, Free, Write, Read, Launch, Batch, Complain };
enum class Reply : uint8_t { Answer, Resume, Update, Done };

struct Message {
    uint64_t kind;
    uint64_t words[4];
    uint64_t bytes;  // of the payload, which follows
};

void Send(Request request, uint64_t first = 0, uint64_t second = 0, const void* payload = nullptr, size_t bytes = 0);
Message Receive();
void ReceivePayload(void* payload, size_t bytes);

// Ends the program for a fault in its host code.
[[noreturn]] void Complain(const char* message);

// Host threads take turns at the simulator.
std::unique_lock<std::recursive_mutex> TakeTurn();

}  // namespace catlass_sim
