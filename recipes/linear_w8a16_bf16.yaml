# linear_w8a16, for a model in bf16.
format: 1
soc: [Ascend910B2, Ascend950PR]
preset: skinny
dtype: {a: bf16, b: i8}
layout: {b: col_major}
epilogue: [col_scale]
register:
  prefer: [{m: [1, 64]}]
