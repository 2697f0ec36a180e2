# fp8, widened to f16.
soc: Ascend910B2
dtype: {a: f8e4m3, c: f16}
tile: {l1: [128, 256, 256], l0: [128, 256, 64]}
