# The base of the other GEMM recipes here. `split_tail` keeps every core busy at any shape.
soc: [Ascend910B2, Ascend950PR, Ascend910A]
dtype: f16
prologue: [prefetch]
schedule: split_tail
