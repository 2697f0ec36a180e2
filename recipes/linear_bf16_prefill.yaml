# A linear layer on a whole prompt. Each core starts on its next tile early, at its own slice of k.
format: 1
soc: Ascend910B2
dtype: bf16
layout: {b: col_major}
prologue: [prefetch]
shuffle_k: true
register:
  prefer: [{m: [1, 1073741824]}]
