# A linear layer with ReLU. The bias table and the fixpipe do both, so no vector core starts.
format: 1
soc: Ascend910B2
dtype: f16
tile:
  l1: [128, 256, 256]
  l0: [128, 256, 64]
buffering: double
epilogue: [bias, relu]
