# Rows that do not start on a 512 B line load slowly. The router sends a large product of them here.
format: 1
soc: Ascend910B2
dtype: f16
prologue: [pad]
