# 8-bit weights and activations, with one scale for each output channel and one for each token.
format: 1
soc: Ascend910B2
dtype: {a: i8, b: i8, c: f16}
layout: {b: col_major}
prologue: [prefetch]
shuffle_k: true
epilogue: [col_scale, row_scale]
