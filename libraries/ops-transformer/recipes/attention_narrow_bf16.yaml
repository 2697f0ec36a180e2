op: attention
soc: [Ascend910B2, Ascend950PR]
dtype: bf16
attention: {head: 128, value_head: 128, general: true}
tile: {l1: [128, 128, 512]}
