op: attention
soc: [Ascend910B2, Ascend950PR]
dtype: f16
attention: {head: 4096, value_head: 1024, general: true}
tile: {l1: [16, 64, 512]}
