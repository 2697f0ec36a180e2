# Groups along k.
soc: Ascend910B2
op: grouped_gemm
groups: {along: k}
dtype: f16
layout: {a: col_major}
tile: {l1: [128, 256, 256], l0: [128, 256, 64]}
buffering: {l0a: 4}
prologue: [prefetch]
shuffle_k: true
