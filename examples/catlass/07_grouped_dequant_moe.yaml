# Groups along m in i8, scaled per channel and per token.
soc: Ascend910B2
op: grouped_gemm
dtype: {a: i8, c: f16}
tile: {l1: [128, 256, 256], l0: [128, 256, 64]}
buffering: {l0b: 4}
prologue: [prefetch]
shuffle_k: true
epilogue: [col_scale, row_scale]
