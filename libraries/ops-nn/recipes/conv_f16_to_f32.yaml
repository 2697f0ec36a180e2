# The 910A has only this one, for the sums that an unfused epilogue needs.
preset: conv_f16.yaml
soc: [Ascend910B2, Ascend950PR, Ascend910A]
dtype: {a: f16, c: f32}
