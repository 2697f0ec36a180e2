# The same as `linear_bf16_decode`, in f32.
format: 1
preset: linear_bf16_decode.yaml
dtype: f32
