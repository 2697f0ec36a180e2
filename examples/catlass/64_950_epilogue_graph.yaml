# Epilogue graphs. Each of its other graphs is also one step.
soc: Ascend950PR
dtype: f32
tile: {l1: [256, 256, 128], l0: [256, 256, 32]}
epilogue: [residual]
