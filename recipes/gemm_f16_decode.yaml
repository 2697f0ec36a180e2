# A few tokens against large weights. The last tiles are cut smaller, so that every core reads memory.
format: 1
soc: Ascend910B2
preset: skinny
dtype: f16
prologue: [prefetch]
schedule: split_tail
