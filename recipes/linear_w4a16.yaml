# 4-bit weights, with a scale and an optional zero for each 128 of k.
format: 1
soc: [Ascend910B2, Ascend950PR]
preset: skinny
dtype: {a: f16, b: i4}
layout: {b: col_major}
quant: {group: 128}
register:
  prefer: [{m: [1, 64]}]
