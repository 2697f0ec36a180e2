# The same with scales per channel only, here on the vector cores.
soc: Ascend950PR
op: grouped_gemm
dtype: {a: i8, c: f16}
tile: {l1: [256, 256, 256], l0: [256, 256, 64]}
schedule: split_tail
swizzle: {offset: 4, along: m}
epilogue: [col_scale]
