dtype: {a: f16, residual: f32}
tile: {l1: [128, 256], l0: [128, -256, 64]}
epilogue: [scale, {clamp: [6, 0]}, {shift: .nan}]
register: {version: 1.10, prefer: [{m: [64, 1]}]}
