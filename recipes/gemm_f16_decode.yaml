# A few tokens against large weights. Low, deep tiles keep every core reading memory.
format: 1
soc: Ascend910B2
preset: skinny
dtype: f16
register:
  prefer: [{m: [1, 64]}]
