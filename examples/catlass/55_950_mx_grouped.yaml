# MXFP8 in groups along m.
soc: Ascend950PR
op: grouped_gemm
dtype: {a: f8e4m3, c: bf16, group_list: i64}
layout: {b: col_major}
quant: mx
