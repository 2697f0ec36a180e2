op: conv2d
dtype: {a: f16, b: i8}
quant: {group: 64}
