# 12 with A staying in L1.
soc: Ascend910B2
dtype: {a: i8, c: bf16}
tile: {l1: [128, 256, 512], l0: [128, 256, 128], l1_a_k: full}
epilogue: [col_scale, row_scale]
