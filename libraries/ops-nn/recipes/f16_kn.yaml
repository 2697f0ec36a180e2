# The other products start from this one. Cutting the last tiles keeps every core busy at any shape.
soc: [Ascend910B2, Ascend950PR, Ascend910A]
dtype: f16
prologue: [prefetch]
schedule: split_tail
