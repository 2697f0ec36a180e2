dtype: f16
tile:
  l1: [64, 512, 64]
  l0: [64, 512, 32]
epilogue: [bias]
