# y = x · wᵀ + bias. Weights are stored n × k, which is a column-major B.
dtype: bf16
layout: {b: col_major}
epilogue: [bias]
