# Stream-k on the 950.
soc: Ascend950PR
dtype: f32
tile: {l1: [256, 256, 128], l0: [256, 256, 32]}
schedule: stream_k
