soc: Ascend910B9
dtype: fp61
layout: {a: row_mayor, d: col_major}
buffering: dubble
swizzle: {offset: 0, along: k}
