preset: conv_bf16.yaml
dtype: {a: bf16, c: f32}
