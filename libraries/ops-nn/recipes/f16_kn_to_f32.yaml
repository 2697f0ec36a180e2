preset: f16_kn.yaml
dtype: {a: f16, c: f32}
