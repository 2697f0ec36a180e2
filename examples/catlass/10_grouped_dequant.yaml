# As 07, through a ring of workspaces.
soc: Ascend910B2
op: grouped_gemm
dtype: {a: i8, c: f16, group_list: i64}
tile: {l1: [128, 256, 512], l0: [128, 256, 128]}
buffering: {workspace: 2}
prologue: [prefetch]
shuffle_k: true
epilogue: [col_scale, row_scale]
