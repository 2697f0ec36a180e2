dtype: f16
inputs: {gate: matrix}
epilogue:
  - expr: "silu(x) * gaet"
  - expr: "x + max(x)"
  - expr: "sinh(x) - 1"
  - expr: "2 * (x + "
