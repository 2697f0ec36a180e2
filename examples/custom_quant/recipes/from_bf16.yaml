preset: from_f16.yaml
dtype: {a: bf16}
