# A catlass-gen recipe. Only `dtype` is needed: remove any other key, and it takes a
# default that fits the rest. `catlass-gen check` shows the result and the buffers.
format: 1
soc: Ascend910B2             # `catlass-gen socs` lists the chips
dtype: f16                   # or {a: f16, b: f16, c: f32}; also bf16, hf32, i8, i4, fp8
layout: row_major            # or {a: row_major, b: col_major}; b may be zn or nz

tile:
  l1: [128, 256, 256]        # m, n, k of what is staged in L1
  l0: [128, 256, 64]         # m, n, k of one multiplication
buffering: double            # single, triple, a count, or {l1: 3, l0: 2}

prologue: []                 # prefetch, pad
mainloop: pipelined          # or simple, or your own template
schedule: round_robin        # static, greedy, split_k, stream_k, split_tail
swizzle: {offset: 3, along: auto}

epilogue: []                 # such as [bias, gelu] or [{expr: "x * sigmoid(1.702 * x)"}]

register:
  priority: 100
  # prefer: [{m: [1, 64]}]   # the shapes on which the router should favour this kernel
