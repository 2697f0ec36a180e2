# Few tiles and a long k: idle cores each sum a part of k, and the vector cores add the parts.
format: 1
soc: Ascend910B2
dtype: f16
schedule: split_k
