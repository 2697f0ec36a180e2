# linear_w4a16, for a layer in bf16 that has a bias.
format: 1
soc: [Ascend910B2, Ascend950PR]
preset: skinny
dtype: {a: bf16, b: i4}
layout: {b: col_major}
quant: {group: 128}
epilogue: [bias]
register:
  prefer: [{m: [1, 64]}]
