# 07 on the 950.
soc: Ascend950PR
op: grouped_gemm
dtype: {a: i8, c: f16}
tile: {l1: [256, 256, 512], l0: [256, 256, 128]}
schedule: split_tail
swizzle: {offset: 4, along: m}
epilogue: [col_scale, row_scale]
