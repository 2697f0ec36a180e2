# 12 with k split among cores.
soc: Ascend910B2
dtype: {a: i8, c: bf16}
layout: {b: col_major}
tile: {l1: [128, 256, 512], l0: [128, 256, 128]}
schedule: split_k
epilogue: [col_scale, row_scale]
