dtype: {a: f16, b: f32}
