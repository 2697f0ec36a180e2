// The chip's figures, for a host program's tiling.
#pragma once

#include <cstdint>

#include "simulator/interface.h"

namespace platform_ascendc {

enum class CoreMemType : uint8_t { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT };

class PlatformAscendC {
public:
    uint32_t GetCoreNumAic() const { return chip->cubeCores; }
    uint32_t GetCoreNumAiv() const { return chip->vectorCores; }
    uint32_t GetLibApiWorkSpaceSize() const { return catlass_sim::SYSTEM_WORKSPACE_BYTES; }
    uint32_t GetCoreNum() const { return GetCoreNumAiv(); }

    void GetCoreMemSize(CoreMemType memType, uint64_t& size) const
    {
        using M = catlass_sim::Memory;
        constexpr M memories[] = {M::L0A, M::L0B, M::L0C, M::L1, M::GM, M::UB, M::GM, M::FB, M::BT};
        size = memType == CoreMemType::L2 ? chip->l2Bytes : chip->BytesOf(memories[static_cast<size_t>(memType)]);
    }

private:
    const catlass_sim::Chip* chip = catlass_sim_chip();
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* /*socVersion*/ = nullptr)
    {
        static PlatformAscendC platform;
        return &platform;
    }
};

}  // namespace platform_ascendc
