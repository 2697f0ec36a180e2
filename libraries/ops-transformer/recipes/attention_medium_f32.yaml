op: attention
soc: [Ascend910B2, Ascend950PR]
dtype: f32
attention: {head: 256, value_head: 256, general: true}
tile: {l1: [128, 64, 256]}
