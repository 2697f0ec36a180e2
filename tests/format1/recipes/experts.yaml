format: 1
op: grouped_gemm
groups: {along: m, list: counts}
dtype: {a: f16, b: i8}
quant: {group: 64}
schedule: greedy
swizzle: none
