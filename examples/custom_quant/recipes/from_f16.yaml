soc: [Ascend910B2, Ascend950PR]
preset: skinny
dtype: {a: f16, b: i8}
layout: {b: col_major}
epilogue: [col_scale]
