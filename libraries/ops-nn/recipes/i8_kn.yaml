preset: f16_kn.yaml
dtype: i8
