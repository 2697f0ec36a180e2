# A catlass-gen recipe. Only `dtype` is needed: remove any other key, and it takes a
# default that fits the rest. `catlass-gen check` shows the result and the buffers.
format: 1
soc: Ascend910B2             # `catlass-gen socs` lists the chips
dtype: f16                   # or {a: f16, b: f16, c: f32}; f16, bf16 or f32
layout: row_major            # or {a: row_major, b: col_major}

tile:
  l1: [128, 256, 256]        # m, n, k of what is staged in L1
  l0: [128, 256, 64]         # m, n, k of one multiplication
buffering: double            # single, triple, a count, or {l1: 3, l0: 2}

mainloop: pipelined          # or simple
swizzle: {offset: 3, along: auto}

epilogue: []                 # such as [bias, gelu] or [{scale: 0.5}, residual]

register:
  priority: 100
  # prefer: [{m: [1, 64]}]   # the shapes on which the router should favour this kernel
