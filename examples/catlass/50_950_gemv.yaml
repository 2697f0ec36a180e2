# A vector times a matrix, as a product with m = 1.
soc: Ascend950PR
dtype: f32
layout: {b: col_major}
tile: {l1: [128, 128, 256], l0: [128, 128, 128]}
buffering: single
unit_flag: false
