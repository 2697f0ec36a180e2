format: 2
dtype: f16
