# f16 to f32 on the 950, with a split tail.
soc: Ascend950PR
dtype: {a: f16, c: f32}
layout: {b: col_major}
tile: {l1: [256, 256, 128], l0: [256, 256, 64]}
schedule: split_tail
swizzle: {offset: 4, along: m}
