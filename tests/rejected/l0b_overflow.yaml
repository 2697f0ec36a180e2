dtype: f16
tile:
  l1: [128, 256, 256]
  l0: [128, 256, 128]
buffering: double
