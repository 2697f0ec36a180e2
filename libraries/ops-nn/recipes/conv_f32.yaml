op: conv2d
soc: [Ascend910B2, Ascend950PR]
dtype: f32
layout: nhwc
groups: channels
