dtype: f16
tile: {ub: [64, 256]}
buffering: {ub: 2, workspace: 16}
epilogue: [bias, gelu]
