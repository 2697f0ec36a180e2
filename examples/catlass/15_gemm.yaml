# alpha · AB + beta · C, in f32.
soc: Ascend910B2
dtype: f32
tile: {l1: [128, 128, 128], l0: [128, 128, 64]}
prologue: [prefetch]
shuffle_k: true
epilogue: [linear_combination]
