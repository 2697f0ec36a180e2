//! The two 8-bit floats, as host values.
//!
//! They are not from a crate because the simulator converts every element of an fp8 kernel.
//! `microfloat` 0.1.3 takes six times as long to encode and seven times as long to decode, and
//! `float8` 0.7 always saturates, which the chip does only when asked.

/// Makes floats that have `to_f32` widen, compare and print as their values do.
macro_rules! as_their_values {
    ($($name:ident),*) => {$(
        impl From<$name> for f64 {
            fn from(value: $name) -> f64 {
                value.to_f32().into()
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                self.to_f32().fmt(f)
            }
        }
    )*};
}
pub(super) use as_their_values;

/// An 8-bit float's layout: its mantissa's width, and its codes for too large and for NaN.
struct Format {
    mantissa: u32,
    overflow: u8,
    nan: u8,
}

impl Format {
    const fn bias(&self) -> u32 {
        (1 << (6 - self.mantissa)) - 1
    }

    /// The distance between subnormals.
    const fn smallest(&self) -> f32 {
        f32::from_bits((128 - self.bias() - self.mantissa) << 23)
    }

    const fn values(&self) -> [f32; 256] {
        let mut values = [0.0; 256];
        let mut code = 0;
        while code < 128 {
            let magnitude = match code {
                _ if code < 1 << self.mantissa => code as f32 * self.smallest(),
                _ if code < self.overflow => f32::from_bits(
                    ((code as u32) << (23 - self.mantissa)) + ((127 - self.bias()) << 23),
                ),
                _ if code == self.overflow && code != self.nan => f32::INFINITY,
                _ => f32::NAN,
            };
            (values[code as usize], values[code as usize + 128]) = (magnitude, -magnitude);
            code += 1;
        }
        values
    }

    #[inline]
    fn encode(&self, value: f32) -> u8 {
        let (magnitude, dropped) = (value.abs(), 23 - self.mantissa);
        let code = if value.is_nan() {
            self.nan
        } else if magnitude < self.smallest() * (1 << self.mantissa) as f32 {
            (magnitude / self.smallest()).round_ties_even() as u8
        } else {
            let bits = magnitude.to_bits() - ((127 - self.bias()) << 23);
            let rounded = (bits + (1 << (dropped - 1)) - 1 + ((bits >> dropped) & 1)) >> dropped;
            rounded.min(self.overflow.into()) as u8
        };
        code | (u8::from(value.is_sign_negative()) << 7)
    }
}

macro_rules! eight_bit_float {
    ($(#[$doc:meta])* $name:ident: $format:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        #[allow(non_camel_case_types, reason = "it stands beside `f16` and `f32`")]
        pub struct $name(u8);

        impl $name {
            const FORMAT: Format = $format;

            /// The largest finite value.
            pub const MAX: Self = Self(Self::FORMAT.overflow - 1);

            /// The nearest value, with ties to even.
            #[inline]
            pub fn from_f32(value: f32) -> Self {
                Self(Self::FORMAT.encode(value))
            }

            /// The value as an `f32`, which is exact.
            #[inline]
            pub fn to_f32(self) -> f32 {
                static VALUES: [f32; 256] = $name::FORMAT.values();
                VALUES[usize::from(self.0)]
            }

            /// The value with this encoding.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// The encoding.
            pub const fn to_bits(self) -> u8 {
                self.0
            }
        }

        as_their_values!($name);
    };
}

eight_bit_float! {
    /// A value of [`DType::F8e4m3`](catlass_base::DType::F8e4m3). A number that is too large becomes NaN.
    f8e4m3: Format { mantissa: 3, overflow: 0x7f, nan: 0x7f }
}

eight_bit_float! {
    /// A value of [`DType::F8e5m2`](catlass_base::DType::F8e5m2). A number that is too large becomes infinite.
    f8e5m2: Format { mantissa: 2, overflow: 0x7c, nan: 0x7e }
}
