//! What passes from an operator to an epilogue that runs on its own.

use catlass_runtime::boost_comm::Selection;
use catlass_runtime::{DType, Device, Fused, Order, TensorDesc, f16};

const K: usize = 40;
const N: usize = 21;

/// Its sums with a row of 64 are exact in f32, and too large for f16.
fn weight(row: usize, col: usize) -> f32 {
    (30 + (row * 5 + col * 3) % 11) as f32
}

#[test]
fn sums_too_large_for_f16_are_scaled_before_they_are_rounded() {
    let (registry, mut npu) = (crate::registry(), Device::new("Ascend910B2").unwrap());
    let a = npu.upload(&[f16::from_f32(64.0); K], [1, K]).unwrap();
    let sum = |col| (0..K).map(|row| 64.0 * weight(row, col)).sum::<f32>();
    let wanted = Vec::from_iter((0..N).map(|col| f16::from_f32(sum(col) / 8.0)));
    let matmul = registry.get_operation("MatMul").unwrap().epilogue([Fused::Scale(0.125)]);

    for (order, is_transposed) in [(Order::RowMajor, false), (Order::Zn, false), (Order::Zn, true)]
    {
        let shape = if is_transposed { [N, K] } else { [K, N] };
        let stored =
            npu.empty(TensorDesc::matrix(DType::F16, shape, order, None).unwrap()).unwrap();
        let value =
            |at| if is_transposed { weight(at % K, at / K) } else { weight(at / N, at % N) };
        npu.write(&stored, &Vec::from_iter((0..K * N).map(value).map(f16::from_f32))).unwrap();
        let b = if is_transposed { stored.t() } else { stored };
        for fuses in [true, false] {
            let operation = matmul.clone().selection(Selection::new().enable_fusion(fuses));
            let y = operation.call(&mut npu, &[&a, &b]).unwrap();
            assert_eq!(npu.download::<f16>(&y).unwrap(), wanted, "{order}");
        }
    }
}

#[test]
fn a_kernel_that_cannot_give_f32_still_takes_an_epilogue() {
    let (registry, mut npu) = (crate::registry(), Device::new("Ascend910B2").unwrap());
    let operation = |name| registry.get_operation(name).unwrap().epilogue([Fused::Shift(1.0)]);
    let (half, float) =
        (npu.upload(&[f16::from_f32(3.0)], [1, 1]).unwrap(), npu.upload(&[9.0_f32], [1]).unwrap());
    let forced = Selection::new().variant("gemm_f16_f16").enable_fusion(false);
    for y in [
        operation("MatMul").selection(forced).call(&mut npu, &[&half, &half]),
        operation("Cast").option("to", "f16").call(&mut npu, &[&float]),
    ] {
        assert_eq!(npu.download::<f16>(&y.unwrap()).unwrap(), [f16::from_f32(10.0)]);
    }
}
