# Every key of a SoC file.
format: 1
name: StoredChip
architecture: AtlasA2
cube_cores: 24
vectors_per_cube: 2
mhz: 1800
bytes:
  l1: 524288
  l0a: 65536
  l0b: 65536
  l0c: 131072
  ub: 196608
  bias_table: 1024
  l2: 201326592
  hbm: 68719476736
cube_k_per_cycle: {f16: 16, bf16: 16, f32: 4, hf32: 8, i8: 32, i4: 64}
hf32_mantissa_bits: 11
l0a_is_zn: false
bias_types: [f32, f16, i32]
fixpipe_types: [f32, f16, bf16, i32]
fixpipe_transposes: false
fixpipe_reaches_ub: false
vector_reads: [f32, f16, bf16, i32, i8, i4, f8e4m3, f8e5m2]
vector_writes: [f32, f16, bf16, i32, i8]
await_stops_issue: true
event_ids: 8
queue_depth: 32
unit_flag: true
calibration: published times on the 910B1, B2 and B3
timing:
  vector_launch_us: 1.5
  cube_launch_us: 2.8
  mixed_launch_us: 10
  core_launch_us: 0.0686
  signal_us: 0.7
  issue_cycles: 1
  hbm_gb_s: 1750
  hbm_efficiency: 0.812
  strided_row_bytes: 148
  l2_gb_s: 7780
  l2_efficiency: 0.684
  l2_usable: 0.8
  same_line_cycles: 1.55
  memory_latency_cycles: 256
  load_bytes_per_cycle: 103
  store_bytes_per_cycle: 108
  fixpipe_bytes_per_cycle: 87.2
  copy_cycles: 19
  row_cycles: 1.85
  line_miss_cycles: 3.25
  split_row_cycles: 13.2
  aliased_row_cycles: 1.43
  misaligned_load_cycles: 8.62
  misaligned_store_cycles: 8
  l0a_bytes_per_cycle: 256
  l0b_bytes_per_cycle: 128
  bias_bytes_per_cycle: 32
  l0c_bytes_per_cycle: 128
  mte1_overhead_cycles: 24
  mmad_overhead_cycles: 9
  mmad_latency_cycles: 52
  vector_bytes_per_cycle: 256
  vector_slow_lanes: 32
  vector_slowdown: 1.2
bounds:
  cube_launch_us: [1.5, 5.1]
  mixed_launch_us: [4, 20]
  core_launch_us: [0.005, 0.15]
  hbm_efficiency: [0.65, 0.95]
  strided_row_bytes: [16, 512]
  l2_efficiency: [0.55, 0.95]
  l2_usable: [0.7, 1]
  same_line_cycles: [0.5, 4]
  memory_latency_cycles: [100, 800]
  load_bytes_per_cycle: [80, 160]
  fixpipe_bytes_per_cycle: [64, 128]
  copy_cycles: [5, 60]
  row_cycles: [0.3, 5]
  line_miss_cycles: [0.5, 10]
  split_row_cycles: [2, 40]
  aliased_row_cycles: [0.3, 10]
  misaligned_load_cycles: [2, 30]
