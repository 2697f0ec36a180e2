# The 32-core Ascend950PR_9589. Ascend910B2.yaml explains the keys and the sources.
format: 1
name: Ascend950PR
extends: Ascend910B2
architecture: Ascend950
cube_cores: 32            # [ini]
mhz: 1650                 # [ini]

bytes:                    # [ini]
  l0c: 262144
  ub: 253952
  bias_table: 4096
  l2: 134217728
  hbm: 137438953472

# [docs]
cube_k_per_cycle: {f32: 1, i4: null, f8e4m3: 32, f8e5m2: 32}
hf32_mantissa_bits: 10
l0a_is_zn: true
bias_types: [f32, f16, bf16, i32]
fixpipe_types: [f32, f16, bf16, i32, f8e4m3, f8e5m2]
fixpipe_transposes: true
fixpipe_reaches_ub: true
vector_writes: [f32, f16, bf16, i32, i8, f8e4m3, f8e5m2]
await_stops_issue: false

timing:
  launch_us: 1.6                    # [start]
  vector_launch_us: 5               # [start]
  signal_us: 1                      # [start]
  hbm_gb_s: 1600                    # [start]
  l2_gb_s: 5600                     # [start]
  strided_line_bytes: 0             # [start]
  same_line_cycles: 1.5             # [start]
  memory_latency_cycles: 393        # [start]
  load_bytes_per_cycle: 96          # [start]
  store_bytes_per_cycle: 96         # [start]
  fixpipe_bytes_per_cycle: 74       # [start]
  line_request_cycles: 0.67         # [start]
  line_miss_cycles: 0.69            # [start]
  misaligned_load_cycles: 1         # [start]
  misaligned_store_cycles: 7.8      # [start]
  l0b_bytes_per_cycle: 256          # [docs]
  vector_slowdown: 1.3              # [start]
