# MXFP8.
soc: Ascend950PR
dtype: {a: f8e4m3, c: f32}
layout: {b: col_major}
quant: mx
tile: {l1: [256, 256, 256]}
