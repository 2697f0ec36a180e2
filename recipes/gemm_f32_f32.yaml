# Single precision. The tiles are half as deep as for f16, and take the same bytes.
format: 1
soc: Ascend910B2
dtype: f32
layout: row_major
tile:
  l1: [128, 256, 128]
  l0: [128, 256, 32]
buffering: double
