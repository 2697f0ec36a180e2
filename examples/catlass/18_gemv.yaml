# GEMV on the cube, as a product with n = 1.
soc: Ascend910B2
dtype: f32
tile: {l1: [32, 16, 512], l0: [32, 16, 256]}
prologue: [prefetch]
shuffle_k: true
epilogue: [linear_combination]
