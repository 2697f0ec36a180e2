# Half precision where large tiles would leave cores idle. The last ones are cut up among all cores.
format: 1
soc: Ascend910B2
dtype: f16
prologue: [prefetch]
schedule: split_tail
