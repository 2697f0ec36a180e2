op: grouped_gemm
soc: [Ascend910B2, Ascend950PR]
dtype: f16
layout: {b: col_major}
prologue: [prefetch]
schedule: greedy
