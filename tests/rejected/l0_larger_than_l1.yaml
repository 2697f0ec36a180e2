dtype: f16
tile: {l1: 64x64x64, l0: 128x64x64}
