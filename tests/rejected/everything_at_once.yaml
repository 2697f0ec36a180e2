# 多个错误: every error is reported in one pass.
dtype: f16
tile:
  l1: [256, 256, 512]
  l0: [256, 256, 24]
buffering: {l1a: 5, l1b: 4, l0c: 2}
unit_flag: true
mainlop: simple
epilogue: [bias, gleu]
