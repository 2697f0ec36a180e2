//! Values of every type, as `f64` on the host.

use catlass_runtime::{DType, Device, Element, Tensor, TensorDesc, bf16, f8e4m3, f8e5m2, f16};

/// A tensor's elements, with the last axis fastest.
pub type Values = Vec<f64>;

/// The nearest value of a type by its definition: ties to even, and then the rule for overflow.
pub fn round(value: f64, dtype: DType, saturates: bool) -> f64 {
    let (mantissa, lowest, most) = match dtype {
        DType::I8 => return value.round_ties_even().clamp(-128.0, 127.0),
        DType::I32 => return f64::from(value.round_ties_even() as i32),
        DType::F16 => (10, -14, 65504.0),
        DType::Bf16 => (7, -126, 255.0 * 2_f64.powi(120)),
        DType::F8e4m3 => (3, -6, 448.0),
        DType::F8e5m2 => (2, -14, 57344.0),
        _ => return f64::from(value as f32),
    };
    let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).clamp(lowest, 200);
    let unit = 2_f64.powi(exponent - mantissa);
    match (value / unit).round_ties_even() * unit {
        rounded if rounded.abs() <= most => rounded,
        _ if saturates && value.is_nan() => 0.0,
        _ if saturates => most.copysign(value),
        _ if dtype == DType::F8e4m3 => f64::NAN,
        rounded => rounded * f64::INFINITY,
    }
}

pub fn upload(npu: &mut Device, desc: TensorDesc, values: &[f64]) -> Tensor {
    fn cast<T>(values: &[f64], to: fn(f64) -> T) -> Vec<T> {
        values.iter().copied().map(to).collect()
    }
    let tensor = match desc.dtype() {
        DType::F16 => npu.upload_as(&cast(values, f16::from_f64), desc),
        DType::Bf16 => npu.upload_as(&cast(values, bf16::from_f64), desc),
        DType::F8e4m3 => npu.upload_as(&cast(values, |value| f8e4m3::from_f32(value as f32)), desc),
        DType::F8e5m2 => npu.upload_as(&cast(values, |value| f8e5m2::from_f32(value as f32)), desc),
        DType::I32 => npu.upload_as(&cast(values, |value| value as i32), desc),
        DType::I8 | DType::I4 => npu.upload_as(&cast(values, |value| value as i8), desc),
        _ => npu.upload_as(&cast(values, |value| value as f32), desc),
    };
    tensor.unwrap()
}

pub fn download(npu: &mut Device, tensor: &Tensor) -> Values {
    fn widened<T: Element + Into<f64>>(npu: &mut Device, of: &Tensor) -> Values {
        npu.download::<T>(of).unwrap().into_iter().map(Into::into).collect()
    }
    match tensor.dtype() {
        DType::F16 => widened::<f16>(npu, tensor),
        DType::Bf16 => widened::<bf16>(npu, tensor),
        DType::F8e4m3 => widened::<f8e4m3>(npu, tensor),
        DType::F8e5m2 => widened::<f8e5m2>(npu, tensor),
        DType::I32 => widened::<i32>(npu, tensor),
        DType::I8 => widened::<i8>(npu, tensor),
        _ => widened::<f32>(npu, tensor),
    }
}
