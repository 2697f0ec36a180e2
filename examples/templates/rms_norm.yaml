# RMSNorm of A's rows, and then a linear layer. The norm's own weights are folded into B.
dtype: f16
layout: {b: col_major}
inputs: {gain: per_column}
templates: {epilogue: rms_norm.rs.tera}
reference: "x * rsqrt(mean(a * a) + 1e-6) * gain"
