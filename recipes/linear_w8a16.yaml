# 8-bit weights for decoding, which is bound by reading them. The vector cores widen them on the way.
format: 1
soc: [Ascend910B2, Ascend950PR]
preset: skinny
dtype: {a: f16, b: i8}
layout: {b: col_major}
epilogue: [col_scale]
register:
  prefer: [{m: [1, 64]}]
