# The first generation, whose cores are coupled. Ascend910B2.yaml explains the keys and the sources.
# No kernel times are published for it, so the delays that are not given here are the 910B2's.
format: 1
name: Ascend910A
extends: Ascend910B2
architecture: Ascend910
cube_cores: 32            # [ini]
vectors_per_cube: 0       # [docs]
mhz: 1000                 # [ini]

bytes:                    # [ini]
  l1: 1048576
  l0c: 262144
  ub: 262144
  bias_table: 0
  l2: 33554432
  hbm: 34359738368        # secondary sources

# [docs]
cube_k_per_cycle: {bf16: null, f32: null, hf32: null, i4: null}
bias_types: []
fixpipe_types: []
vector_reads: [f32, f16, i32, i8]
vector_writes: [f32, f16, i32, i8]
event_ids: 4
unit_flag: false

calibration: null

timing:
  signal_us: 2            # a barrier through global memory [guess]
  hbm_gb_s: 1200          # secondary sources; [ini] has 1024 sustained
  l2_gb_s: 4096           # 128 B a cycle for each core [guess]
  l0a_bytes_per_cycle: 512          # [ini]
  l0b_bytes_per_cycle: 256          # [ini]
  l0c_bytes_per_cycle: 256          # the vector unit's width [guess]
