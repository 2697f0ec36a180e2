# QuantMatmulMultiStageWorkspace: i8 sums, scaled per channel and per token on the vector cores.
soc: Ascend910B2
dtype: {a: i8, b: i8, c: f16, col_scale: f16, row_scale: f16}
layout: {b: col_major}
tile: {l1: [128, 256, 512], l0: [128, 256, 128], ub: [32, 256]}
buffering: {workspace: 2, ub: 2}
prologue: [prefetch]
shuffle_k: true
epilogue: [col_scale, row_scale]
