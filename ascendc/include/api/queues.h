// TPipe, which hands out a core's buffers and event ids, and the queues and buffers that it fills.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "api/sync.h"

namespace AscendC {

// One buffer of a queue, and the flag that its next user has to wait for.
struct QueueSlot {
    uint32_t address;
    bool isHeld;
    HardEvent event;  // MAX if there is none
    TEventID id;
};

struct QueueState {
    uint32_t bytes = 0;
    std::vector<QueueSlot> slots;
    size_t next = 0;
    std::deque<QueueSlot*> filled;
};

template <TPosition position>
class TBuf;

template <TPosition from, TPosition to, int32_t depth, auto mask>
class TQueBind;

// Hands out consecutive ranges of a core's buffers.
class BufferSource {
public:
    template <TPosition from, TPosition to, int32_t depth, auto mask>
    bool InitBuffer(TQueBind<from, to, depth, mask>& queue, uint8_t num, uint32_t len, CATLASS_SIM_SITE)
    {
        site.Mark();
        queue.state = queues.emplace_back(std::make_unique<QueueState>()).get();
        queue.state->bytes = AlignUp(len, ONE_BLK_SIZE);
        for (uint8_t index = 0; index < num; ++index) {
            queue.state->slots.push_back({Take(queue.POSITION, len), false, HardEvent::MAX, 0});
        }
        return true;
    }

    template <TPosition position>
    bool InitBuffer(TBuf<position>& buffer, uint32_t len, CATLASS_SIM_SITE)
    {
        site.Mark();
        buffer.whole = LocalTensor<uint8_t>(position, Take(position, len), AlignUp(len, ONE_BLK_SIZE));
        return true;
    }

    template <typename Pool>
    bool InitBufPool(Pool& pool, uint32_t len)
    {
        pool.StartAt(Take(Pool::POSITION, len));
        return true;
    }

    template <typename Pool, typename Shared>
    bool InitBufPool(Pool& pool, uint32_t /*len*/, Shared& shared)
    {
        pool.StartAt(shared.start);
        return true;
    }

protected:
    void StartAt(uint32_t address)
    {
        start = address;
        std::fill(std::begin(used), std::end(used), 0);
    }

    // Waits for the flags that freed buffers still have up, and takes all the buffers back.
    void Reclaim();

private:
    uint32_t Take(TPosition position, uint32_t bytes)
    {
        uint32_t& taken = used[static_cast<size_t>(MemoryOf(position))];
        taken += AlignUp(bytes, ONE_BLK_SIZE);
        // CATLASS claims more of the two small buffers than there is, and leaves it unused.
        const catlass_sim::Memory memory = MemoryOf(position);
        const bool isChecked = memory != catlass_sim::Memory::BT && memory != catlass_sim::Memory::FB;
        catlass_sim::Require(!isChecked || uint64_t{start} + taken <= catlass_sim_chip()->BytesOf(memory),
                             "with this InitBuffer, the buffers take more than the core has at their position",
                             catlass_sim::Fault::OutOfBounds);
        return start + taken - AlignUp(bytes, ONE_BLK_SIZE);
    }

    uint32_t start = 0;
    uint32_t used[8] = {};
    std::vector<std::unique_ptr<QueueState>> queues;
};

class TPipe : public BufferSource {
public:
    TPipe() { Init(); }
    // A copy owns no buffers and no event ids.
    TPipe(const TPipe& /*other*/) {}  // NOLINT(bugprone-copy-constructor-init)
    TPipe& operator=(const TPipe&) = delete;
    ~TPipe() { Destroy(); }

    void Init()
    {
        catlass_sim_core()->pipe = this;
        isLive = true;
    }

    void Reset(CATLASS_SIM_SITE)
    {
        site.Mark();
        Reclaim();
        pipe_barrier(PIPE_ALL);
    }

    void Destroy(CATLASS_SIM_SITE)
    {
        if (isLive) {
            Reset(site);
        }
        isLive = false;
    }

    TEventID FetchEventID(HardEvent event, CATLASS_SIM_SITE)
    {
        site.Mark();
        const uint32_t taken = takenIds[static_cast<size_t>(event)];
        catlass_sim::Require(taken != UINT8_MAX, "all eight event ids between two pipes are in use");
        return static_cast<TEventID>(__builtin_ctz(~taken));
    }

    template <HardEvent event>
    TEventID FetchEventID(CATLASS_SIM_SITE)
    {
        return FetchEventID(event, site);
    }

    TEventID AllocEventID(HardEvent event, CATLASS_SIM_SITE)
    {
        const TEventID id = FetchEventID(event, site);
        takenIds[static_cast<size_t>(event)] |= 1U << id;
        return id;
    }

    template <HardEvent event>
    TEventID AllocEventID(CATLASS_SIM_SITE)
    {
        return AllocEventID(event, site);
    }

    void ReleaseEventID(HardEvent event, TEventID id) { takenIds[static_cast<size_t>(event)] &= ~(1U << id); }

    template <HardEvent event>
    void ReleaseEventID(TEventID id)
    {
        ReleaseEventID(event, id);
    }

    // Sets a flag that the slot's next user waits for.
    void HandOver(QueueSlot& slot, pipe_t from, pipe_t to)
    {
        slot.event = static_cast<HardEvent>(EventBetween(from, to));
        slot.id = AllocEventID(slot.event);
        set_flag(from, to, slot.id);
    }

    void TakeOver(QueueSlot& slot)
    {
        if (slot.event != HardEvent::MAX) {
            wait_flag(SourceOf(slot.event), TargetOf(slot.event), slot.id);
            ReleaseEventID(slot.event, slot.id);
            slot.event = HardEvent::MAX;
        }
    }

private:
    bool isLive = false;
    uint8_t takenIds[static_cast<size_t>(HardEvent::MAX)] = {};
};

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr(CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::Require(catlass_sim_core()->pipe != nullptr, "the kernel has no TPipe", catlass_sim::Fault::Aborted);
    return static_cast<AscendC::TPipe*>(catlass_sim_core()->pipe);
}

namespace AscendC {

using ::GetTPipePtr;

inline void BufferSource::Reclaim()
{
    for (const auto& queue : queues) {
        for (QueueSlot& slot : queue->slots) {
            if (!slot.isHeld) {
                GetTPipePtr()->TakeOver(slot);
            }
        }
    }
    StartAt(start);
}

template <TPosition position, uint32_t bufIDSize = 4>
class TBufPool : public BufferSource {
public:
    static constexpr TPosition POSITION = position;

    void Reset(CATLASS_SIM_SITE)
    {
        site.Mark();
        Reclaim();
        pipe_barrier(PIPE_ALL);
    }
};

template <TPosition position = TPosition::LCM>
class TBuf {
public:
    template <typename T>
    LocalTensor<T> Get() const
    {
        return whole.ReinterpretCast<T>();
    }

    template <typename T>
    LocalTensor<T> Get(uint32_t len) const
    {
        return GetWithOffset<T>(len, 0);
    }

    template <typename T>
    LocalTensor<T> GetWithOffset(uint32_t size, uint32_t bufOffset) const
    {
        LocalTensor<T> part = whole[bufOffset].template ReinterpretCast<T>();
        part.SetSize(size);
        return part;
    }

private:
    friend BufferSource;
    LocalTensor<uint8_t> whole;
};

// The pipe that writes a position in the usual flow of data, and the one that reads it.
constexpr pipe_t WriterOf(TPosition position)
{
    using catlass_sim::Memory;
    switch (MemoryOf(position)) {
        case Memory::L0A:
        case Memory::L0B:
        case Memory::L0A_MX:
        case Memory::L0B_MX:
        case Memory::BT: return PIPE_MTE1;
        case Memory::L0C: return PIPE_M;
        case Memory::FB: return PIPE_FIX;
        case Memory::UB: return position == TPosition::VECIN ? PIPE_MTE2 : PIPE_V;
        case Memory::GM:
        case Memory::L1: break;
    }
    return PIPE_MTE2;
}

constexpr pipe_t ReaderOf(TPosition position)
{
    using catlass_sim::Memory;
    switch (MemoryOf(position)) {
        case Memory::L0A:
        case Memory::L0B:
        case Memory::L0A_MX:
        case Memory::L0B_MX:
        case Memory::BT: return PIPE_M;
        case Memory::L0C:
        case Memory::FB: return PIPE_FIX;
        case Memory::UB: return position == TPosition::VECOUT ? PIPE_MTE3 : PIPE_V;
        case Memory::GM: return PIPE_MTE3;
        case Memory::L1: break;
    }
    return PIPE_MTE1;
}

template <TPosition from, TPosition to, int32_t depth, auto mask = 0>
class TQueBind {
public:
    template <typename T>
    LocalTensor<T> AllocTensor(CATLASS_SIM_SITE)
    {
        QueueState& queue = State(site);
        for (size_t tried = 0; tried < queue.slots.size(); ++tried) {
            QueueSlot& slot = queue.slots[queue.next++ % queue.slots.size()];
            if (!slot.isHeld) {
                slot.isHeld = true;
                return TakeOver<T>(slot);
            }
        }
        catlass_sim_refuse(catlass_sim::Fault::Deadlock, "AllocTensor finds no free buffer: FreeTensor is missing");
    }

    template <typename T>
    bool EnQue(const LocalTensor<T>& tensor, CATLASS_SIM_SITE)
    {
        return EnQue<from, to>(tensor, site);
    }

    template <TPosition source, TPosition target, typename T>
    bool EnQue(const LocalTensor<T>& tensor, CATLASS_SIM_SITE)
    {
        QueueSlot& slot = SlotOf(tensor.GetPhyAddr(), site);
        catlass_sim::Require(depth == 0 || VacantInQue(), "EnQue finds the queue full: its depth is too small",
                             catlass_sim::Fault::Aborted);
        state->filled.push_back(&slot);
        GetTPipePtr()->HandOver(slot, WriterOf(source), ReaderOf(target));
        return true;
    }

    template <typename T>
    LocalTensor<T> DeQue(CATLASS_SIM_SITE)
    {
        catlass_sim::Require(!State(site).filled.empty(), "DeQue finds the queue empty: EnQue is missing",
                             catlass_sim::Fault::Deadlock);
        QueueSlot& slot = *state->filled.front();
        state->filled.pop_front();
        return TakeOver<T>(slot);
    }

    template <TPosition source, TPosition target, typename T>
    LocalTensor<T> DeQue(CATLASS_SIM_SITE)
    {
        return DeQue<T>(site);
    }

    // The forms for a queue of depth 0.
    template <typename T>
    void AllocTensor(LocalTensor<T>& tensor, CATLASS_SIM_SITE)
    {
        tensor = AllocTensor<T>(site);
    }

    template <typename T>
    void DeQue(LocalTensor<T>& tensor, CATLASS_SIM_SITE)
    {
        tensor = DeQue<T>(site);
    }

    template <typename T>
    void FreeTensor(const LocalTensor<T>& tensor, CATLASS_SIM_SITE)
    {
        QueueSlot& slot = SlotOf(tensor.GetPhyAddr(), site);
        slot.isHeld = false;
        GetTPipePtr()->HandOver(slot, ReaderOf(to), WriterOf(from));
    }

    void FreeAllEvent(CATLASS_SIM_SITE)
    {
        for (QueueSlot& slot : State(site).slots) {
            if (!slot.isHeld) {
                GetTPipePtr()->TakeOver(slot);
            }
        }
    }

    int32_t GetTensorCountInQue(CATLASS_SIM_SITE) { return State(site).filled.size(); }
    bool HasTensorInQue(CATLASS_SIM_SITE) { return GetTensorCountInQue(site) > 0; }
    bool VacantInQue(CATLASS_SIM_SITE) { return GetTensorCountInQue(site) < depth; }

    bool HasIdleBuffer(CATLASS_SIM_SITE)
    {
        const auto& slots = State(site).slots;
        return std::any_of(slots.begin(), slots.end(), [](const QueueSlot& slot) { return !slot.isHeld; });
    }

private:
    friend BufferSource;
    static constexpr TPosition POSITION = from == TPosition::GM ? to : from;

    QueueState& State(catlass_sim::Site site)
    {
        site.Mark();
        catlass_sim::Require(state != nullptr, "the queue is used before InitBuffer", catlass_sim::Fault::Aborted);
        return *state;
    }

    QueueSlot& SlotOf(uint64_t address, catlass_sim::Site site)
    {
        for (QueueSlot& slot : State(site).slots) {
            if (slot.isHeld && address - slot.address < state->bytes) {
                return slot;
            }
        }
        catlass_sim_refuse(catlass_sim::Fault::Aborted, "the tensor is from another queue, or has been freed");
    }

    template <typename T>
    LocalTensor<T> TakeOver(QueueSlot& slot)
    {
        GetTPipePtr()->TakeOver(slot);
        return LocalTensor<uint8_t>(POSITION, slot.address, state->bytes).template ReinterpretCast<T>();
    }

    QueueState* state = nullptr;
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<position, position, depth, mask> {
};

}  // namespace AscendC
