# i8 with a scale for each block of A and of B.
soc: Ascend950PR
dtype: {a: i8, c: f16}
quant: {a: [1, 128], b: [128, 128]}
