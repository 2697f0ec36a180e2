# MXFP4.
soc: Ascend950PR
dtype: {a: f4e2m1, c: f32}
layout: {b: col_major}
quant: mx
tile: {l1: [256, 256, 512]}
