preset: f16_kn.yaml
dtype: {a: f16, c: f32}
layout: {b: col_major}
