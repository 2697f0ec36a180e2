# i8 with both scales and a bias, on the 950.
soc: Ascend950PR
dtype: {a: i8, c: f16}
tile: {l1: [128, 256, 256], l0: [128, 256, 128]}
schedule: split_tail
swizzle: {offset: 4, along: m}
epilogue: [col_scale, row_scale, bias]
