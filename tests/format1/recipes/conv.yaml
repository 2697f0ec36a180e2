format: 1
op: conv2d
dtype: f16
layout: nhwc
epilogue: [bias, relu]
