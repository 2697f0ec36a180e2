op: attention
soc: [Ascend910B2, Ascend950PR]
dtype: bf16
attention: {head: 576, value_head: 512, general: true}
tile: {l1: [128, 128, 512]}
