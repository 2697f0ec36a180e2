# Half precision in and out, with the tiles that fill L0B and L0C exactly.
format: 1
soc: Ascend910B2
dtype: f16
layout: row_major
tile:
  l1: [128, 256, 256]
  l0: [128, 256, 64]
buffering: double
mainloop: pipelined
swizzle: {offset: 3, along: auto}
