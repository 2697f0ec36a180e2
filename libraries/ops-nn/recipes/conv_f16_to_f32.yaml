# The only convolution kernel for the 910A. It produces the f32 accumulators that an unfused
# epilogue needs.
preset: conv_f16.yaml
soc: [Ascend910B2, Ascend950PR, Ascend910A]
dtype: {a: f16, c: f32}
