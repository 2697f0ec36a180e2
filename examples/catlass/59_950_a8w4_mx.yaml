# Microscaling with an fp8 A and an fp4 B.
soc: Ascend950PR
dtype: {a: f8e4m3, b: f4e2m1, c: f32}
layout: {b: col_major}
quant: mx
tile: {l1: [128, 128, 128]}
