preset: conv_f16.yaml
dtype: {a: f16, c: f32}
