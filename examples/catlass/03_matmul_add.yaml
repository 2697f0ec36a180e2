# Adds a matrix.
soc: Ascend910B2
dtype: f16
tile: {l1: [128, 256, 256], l0: [128, 256, 64]}
epilogue: [residual]
