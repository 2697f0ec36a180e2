format: 1
name: policy
op: gemm
soc: ../board.yaml
preset: wide
dtype: {a: bf16, b: bf16, c: f32}
layout: {a: row_major, b: col_major, c: row_major}
tile:
  l1: 64x128x128
  l0: {m: 64, n: 64, k: 64}
  l1_a_k: 256
buffering: {l1a: 2, l1b: 3, l0: 2, l0c: 1}
prologue: [prefetch, pad]
mainloop: pipelined
unit_flag: false
shuffle_k: true
schedule: {static: [256, 256]}
swizzle: {offset: 2, along: n}
register:
  library: stored
  version: 2.1.0
  priority: 70
  prefer: [{m: [1, 64]}, {n: 128, k: [0, 512]}]
