# Few tiles and a long k: idle cores each sum a part of k, and the vector cores add the parts.
format: 1
soc: Ascend910B2
dtype: f16
schedule: split_k
register:
  prefer: [{m: [1, 256], n: [1, 512], k: [8192, 1073741824]}]
