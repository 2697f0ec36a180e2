# linear_w8a16, for a layer in bf16 that has a bias.
format: 1
soc: [Ascend910B2, Ascend950PR]
preset: skinny
dtype: {a: bf16, b: i8}
layout: {b: col_major}
epilogue: [col_scale, bias]
register:
  prefer: [{m: [1, 64]}]
