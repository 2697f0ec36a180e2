# A linear layer while decoding. Its weights are n × k, as PyTorch stores them.
format: 1
soc: Ascend910B2
preset: skinny
dtype: f32
layout: {b: col_major}
register:
  prefer: [{m: [1, 64]}]
