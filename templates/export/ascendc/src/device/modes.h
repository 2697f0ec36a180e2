// The core's special registers. Each is written only when an instruction needs another value in it.
#pragma once

#include "tensors.h"

namespace ck {

class Modes {
public:
    CK_DEVICE void set_saturation(bool is_on) { saturates = is_on; }
    CK_DEVICE void set_atomic(Atomic mode) { atomic = mode; }

protected:
    CK_DEVICE void start_modes()
    {
        AscendC::InitSocState();
        saturated_at_start = AscendC::GetCtrlSpr<IEEE_BIT, IEEE_BIT>() == 0;
        is_saturating = saturated_at_start;
    }

    // Leaves them as the next kernel expects them.
    CK_DEVICE void restore_modes()
    {
        use_saturation(saturated_at_start);
        use_hf32(false);
    }

    CK_DEVICE void use_saturation(bool is_on)
    {
        if (is_on != is_saturating) {
            AscendC::SetCtrlSpr<IEEE_BIT, IEEE_BIT>(is_on ? 0 : 1);
            is_saturating = is_on;
        }
    }

    CK_DEVICE void use_hf32(bool is_on)
    {
        if (is_on != is_in_hf32) {
            AscendC::SetHF32Mode(is_on ? AscendC::HF32Mode::ENABLE : AscendC::HF32Mode::DISABLE);
            is_in_hf32 = is_on;
        }
    }

    // The atomic mode names a type, so it is set around each store.
    template <TypeId T>
    CK_DEVICE void begin_store() const
    {
        if (atomic == Atomic::Off) {
            return;
        }
        if constexpr (BITS<T> <= 8 && T != TypeId::I8) {
            CK_REFUSE();
        } else if (atomic == Atomic::Add) {
            AscendC::SetAtomicAdd<Element<T>>();
        } else if (atomic == Atomic::Max) {
            AscendC::SetAtomicMax<Element<T>>();
        } else {
            AscendC::SetAtomicMin<Element<T>>();
        }
    }

    CK_DEVICE void end_store() const
    {
        if (atomic != Atomic::Off) {
            AscendC::DisableDmaAtomic();
        }
    }

    // What the kernel has asked for. Some steps inside a call never saturate.
    bool saturates = false;

private:
    // The bit of the control register that is 0 for saturation.
    static constexpr int8_t IEEE_BIT = 48;

    Atomic atomic = Atomic::Off;
    bool saturated_at_start = false, is_saturating = false, is_in_hf32 = false;
};

}  // namespace ck
