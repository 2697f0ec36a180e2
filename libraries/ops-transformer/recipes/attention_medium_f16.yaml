op: attention
soc: [Ascend910B2, Ascend950PR]
dtype: f16
attention: {head: 256, value_head: 256, general: true}
tile: {l1: [128, 128, 512]}
