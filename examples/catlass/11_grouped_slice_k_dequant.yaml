# Groups along k in i8, with scales.
soc: Ascend910B2
op: grouped_gemm
groups: {along: k}
dtype: {a: i8, c: bf16}
layout: {a: col_major}
tile: {l1: [128, 256, 256], l0: [128, 256, 64]}
prologue: [prefetch]
shuffle_k: true
epilogue: [col_scale, row_scale]
