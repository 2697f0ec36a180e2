op: attention
soc: [Ascend910B2, Ascend950PR]
dtype: f32
attention: {head: 576, value_head: 512, general: true}
tile: {l1: [64, 64, 256]}
