# linear_w4a16, for a model in bf16.
format: 1
soc: [Ascend910B2, Ascend950PR]
preset: skinny
dtype: {a: bf16, b: i4}
layout: {b: col_major}
quant: {group: 128}
register:
  prefer: [{m: [1, 64]}]
