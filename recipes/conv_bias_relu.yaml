# A convolution in the chip's own layout, which needs no vector core. `nchw` and `nhwc` work too.
format: 1
soc: Ascend910B2
op: conv2d
groups: channels
dtype: f16
layout: nc1hwc0
epilogue: [bias, relu]
