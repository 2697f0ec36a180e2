# 2-D convolution on the 950.
soc: Ascend950PR
op: conv2d
dtype: f16
layout: nc1hwc0
