dtype: f16
