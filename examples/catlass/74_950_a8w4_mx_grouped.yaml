# Microscaling with an fp8 A and an fp4 B, in groups along m.
soc: Ascend950PR
op: grouped_gemm
dtype: {a: f8e4m3, b: f4e2m1, c: f16, group_list: i64}
layout: {b: col_major}
quant: mx
