# MatmulBias on MmadAtlasA2PingpongBias: the sums start from the bias table.
soc: Ascend910B2
dtype: {a: f16, bias: f16}
tile: {l1: [128, 256, 256], l0: [128, 256, 64]}
epilogue: [bias]
