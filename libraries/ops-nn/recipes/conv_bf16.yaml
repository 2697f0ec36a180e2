op: conv2d
soc: [Ascend910B2, Ascend950PR]
dtype: bf16
layout: nhwc
groups: channels
