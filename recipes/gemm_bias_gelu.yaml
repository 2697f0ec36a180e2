# A linear layer with GELU, which the vector cores apply while the cube works on the next tile.
format: 1
soc: Ascend910B2
dtype: f16
tile:
  l1: [128, 256, 256]
  l0: [128, 256, 64]
  ub: [32, 256]
buffering: double
epilogue: [bias, gelu]
