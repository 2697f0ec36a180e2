# W8A16.
soc: Ascend910B2
dtype: {a: f16, b: i8}
tile: {l1: [128, 256, 256], l0: [128, 256, 64]}
epilogue: [col_scale]
