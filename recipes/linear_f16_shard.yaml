# A narrow shard of a linear layer, or one with short rows, on more tokens than a decoder has.
format: 1
soc: Ascend910B2
preset: skinny
dtype: f16
layout: {b: col_major}
register:
  prefer: [{m: [65, 1073741824]}]
