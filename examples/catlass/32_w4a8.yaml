# W4A8.
soc: Ascend910B2
dtype: {a: i8, b: i4, c: f16}
tile: {l1: [128, 256, 512], l0: [128, 256, 128]}
epilogue: [col_scale]
