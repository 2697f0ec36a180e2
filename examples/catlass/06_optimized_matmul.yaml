# Padding, preload and shuffled k.
soc: Ascend910B2
dtype: f16
layout: {b: col_major}
tile: {l1: [128, 256, 256], l0: [128, 256, 64]}
prologue: [prefetch, pad]
shuffle_k: true
