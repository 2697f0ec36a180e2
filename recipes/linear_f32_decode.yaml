# A linear layer while decoding, or a narrow shard of one. Its weights are n × k, as PyTorch stores them.
format: 1
soc: Ascend910B2
preset: skinny
dtype: f32
layout: {b: col_major}
