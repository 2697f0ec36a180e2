# A stays in L1, on the 950.
soc: Ascend950PR
dtype: f16
tile: {l1: [256, 256, 128], l0: [256, 256, 32], l1_a_k: full}
