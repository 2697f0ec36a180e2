# fp8 on the 950, whose cube multiplies it natively and whose fixpipe reaches the vector cores.
format: 1
soc: Ascend950PR
dtype: {a: f8e4m3, c: bf16}
layout: {b: col_major}
epilogue: [col_scale, row_scale]
