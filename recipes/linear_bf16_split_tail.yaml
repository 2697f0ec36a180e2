# A linear layer whose large tiles would leave cores idle. The last ones are cut up among all cores.
format: 1
soc: Ascend910B2
dtype: bf16
layout: {b: col_major}
prologue: [prefetch]
schedule: split_tail
register:
  prefer: [{m: [1, 1073741824]}]
