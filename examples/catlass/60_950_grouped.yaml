# Groups along m on the 950.
soc: Ascend950PR
op: grouped_gemm
dtype: f16
tile: {l1: [256, 256, 256], l0: [256, 256, 64]}
