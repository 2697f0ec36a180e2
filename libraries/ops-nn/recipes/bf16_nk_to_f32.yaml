preset: f16_kn.yaml
soc: [Ascend910B2, Ascend950PR]
dtype: {a: bf16, c: f32}
layout: {b: col_major}
