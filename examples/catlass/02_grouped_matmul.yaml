# GroupedMatmulSliceM on MmadAtlasA2PreloadAsync: groups of rows, each with its own weights.
soc: Ascend910B2
op: grouped_gemm
groups: {along: m, list: cumulative}
dtype: f16
layout: {b: col_major}
tile: {l1: [128, 256, 256], l0: [128, 256, 64]}
prologue: [prefetch]
shuffle_k: true
