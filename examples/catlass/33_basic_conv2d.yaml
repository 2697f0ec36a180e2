# ConvPingpong on maps whose channels are blocked. Stride, padding and dilation come with each call.
soc: Ascend910B2
op: conv2d
dtype: f16
layout: nc1hwc0
