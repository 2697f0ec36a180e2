#include "channel.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "simulator/interface.h"

namespace catlass_sim {
namespace {

[[noreturn]] void LoseSimulator()
{
    std::fputs("this program only runs under `catlass-gen simulate`\n", stderr);
    _exit(EXIT_FAILURE);
}

int Connect()
{
    const char* path = std::getenv("CATLASS_SIM_SOCKET");
    sockaddr_un address = {};
    address.sun_family = AF_UNIX;
    std::strncpy(address.sun_path, path != nullptr ? path : "", sizeof address.sun_path - 1);
    const int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(connection, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
        LoseSimulator();
    }
    return connection;
}

// The library starts before any of the program's own code does.
const int connection = Connect();

template <typename Byte, typename Transfer>
void TransferAll(Byte* bytes, size_t count, Transfer transfer)
{
    while (count > 0) {
        const ssize_t done = transfer(connection, bytes, count);
        if (done > 0) {
            bytes += done;
            count -= done;
        } else if (done == 0 || errno != EINTR) {
            LoseSimulator();
        }
    }
}

}  // namespace

void Send(Request request, uint64_t first, uint64_t second, const void* payload, size_t bytes)
{
    const Message message = {static_cast<uint64_t>(request), {first, second}, bytes};
    TransferAll(reinterpret_cast<const char*>(&message), sizeof message, write);
    TransferAll(static_cast<const char*>(payload), bytes, write);
}

Message Receive()
{
    Message message = {};
    ReceivePayload(&message, sizeof message);
    return message;
}

void ReceivePayload(void* payload, size_t bytes) { TransferAll(static_cast<char*>(payload), bytes, read); }

void Complain(const char* message)
{
    std::fflush(nullptr);
    Send(Request::Complain, 0, 0, message, std::strlen(message));
    _exit(EXIT_FAILURE);
}

std::unique_lock<std::recursive_mutex> TakeTurn()
{
    static std::recursive_mutex mutex;
    return std::unique_lock(mutex);
}

}  // namespace catlass_sim

const catlass_sim::Chip* catlass_sim_chip()
{
    using namespace catlass_sim;
    static const Chip chip = [] {
        const auto turn = TakeTurn();
        Chip answer = {};
        Send(Request::Chip);
        ReceivePayload(&answer, Receive().bytes);
        return answer;
    }();
    return &chip;
}
