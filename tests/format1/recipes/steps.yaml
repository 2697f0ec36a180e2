format: 1
soc: [Ascend910B2, Ascend950PR]
preset: minimal.yaml
dtype: f16
overflow: saturate
tile: {ub: [16, 128]}
buffering: {ub: 1, workspace: 3}
inputs: {gate: matrix}
epilogue:
  - bias
  - residual
  - row_scale
  - col_scale
  - linear_combination
  - {leaky_relu: 0.1}
  - {scale: 0.5}
  - {shift: 1}
  - {clamp: [-6, 6]}
  - gelu
  - gelu_tanh
  - silu
  - tanh
  - sigmoid
  - relu
  - {expr: "x * sigmoid(1.702 * x) * gate"}
