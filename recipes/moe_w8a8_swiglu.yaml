# The first half of a W8A8 expert layer: gate and up, SwiGLU, and the requantisation for the second.
format: 1
soc: Ascend910B2
op: grouped_gemm
dtype: {a: i8, b: i8, c: i8, group_list: i64}
layout: {b: col_major}
groups: {along: m, list: counts}
prologue: [prefetch]
schedule: greedy
epilogue: [col_scale, row_scale, swiglu, quantize_rows]
