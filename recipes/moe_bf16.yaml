# The experts of a mixture: tokens are sorted by expert, and a list on the device says where each ends.
format: 1
soc: Ascend910B2
op: grouped_gemm
dtype: bf16
layout: {b: col_major}
groups: {along: m, list: cumulative}
prologue: [prefetch]
schedule: greedy
