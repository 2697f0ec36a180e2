# MmadAtlasA2Pingpong with the unit flag, under the identity swizzle.
soc: Ascend910B2
dtype: f16
tile: {l1: [128, 256, 256], l0: [128, 256, 64]}
buffering: double
unit_flag: true
swizzle: {offset: 3, along: auto}
