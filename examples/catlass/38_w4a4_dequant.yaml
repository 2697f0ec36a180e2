# W4A4, scaled per channel and per token.
soc: Ascend910B2
dtype: {a: i4, c: bf16}
layout: {b: zn}
tile: {l1: [128, 256, 1024], l0: [128, 256, 256]}
prologue: [prefetch]
shuffle_k: true
epilogue: [col_scale, row_scale]
