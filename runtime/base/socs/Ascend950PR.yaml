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
  fixpipe: 4096
  l0a_mx: 4096            # the scales of microscaled operands [docs]
  l0b_mx: 4096
  l2: 134217728
  hbm: 137438953472

# [docs]
cube_k_per_cycle: {f32: 1, i4: null, f8e4m3: 32, f8e5m2: 32, f4e2m1: 64}
hf32_mantissa_bits: 10
l0a_is_zn: true
bias_types: [f32, f16, bf16, i32]
fixpipe_transposes: true
fixpipe_reaches_ub: true
vector_writes: [f32, f16, bf16, i32, i8, f8e4m3, f8e5m2]
await_stops_issue: false

# The chip has more types for its vector instructions than A2, of which only the casts are listed. [docs]
instructions:
  DataCopy: [GM>L1, GM>UB, UB>GM, UB>UB, UB>L1, L1>BT, L1>FB]
  Fill: [L1]
  FillStrided: [L1]
  LoadData: [GM>L1]
  LoadDataV2: [L1>L0A, L1>L0B]
  LoadDataWithTranspose: [L1>L0B]
  Dn2Nz: [GM>L1]
  LoadDataMx: [L1>L0A_MX, L1>L0B_MX]
  MmadMx: [any]
  DisableGemv: [any]
  FixpipeScaled: [i32>f16, i32>bf16, i32>i8, i32>u8, f32>i8, f32>u8, f32>f8e4m3, f32>f16, f32>bf16, f32>f32]
  CastNone: [f4e2m1>bf16, i4>i16, i4>f16, i4>bf16, i8>i16, i8>f16, i8>i32, u8>u16, u8>f16, u8>u32, f8e4m3>f32,
    f8e5m2>f32, i16>i4, i16>u8, i16>i32, i16>u32, i16>f32, u16>u8, u16>u32, f16>f32, bf16>f32, i32>u8,
    i32>i16, i32>u16, i32>f16, i32>i64, u32>u8, u32>i16, u32>u16, f32>f16, i64>i32]
  CastRint: [i16>f16, f16>i4, f16>i8, f16>u8, f16>i16, f16>bf16, f16>i32, bf16>f16, bf16>i32, i32>f32,
    f32>i16, f32>f16, f32>bf16, f32>i32, f32>f32, f32>i64, i64>f32, f32>f8e4m3, f32>f8e5m2]
  CastFloor: &rounded [i16>f16, f16>i4, f16>i8, f16>u8, f16>i16, f16>bf16, f16>i32, bf16>f16, bf16>i32,
    i32>f32, f32>i16, f32>f16, f32>bf16, f32>i32, f32>f32, f32>i64, i64>f32]
  CastCeil: *rounded
  CastRound: *rounded
  CastTrunc: *rounded

calibration: published times on the 950PR

unmeasured: [mixed_launch, signals, short_reads, narrow_matrices, short_stores, atomics, im2col, sums_to_ub, ub_to_l1]

timing:
  cube_launch_us: 1.95              # [fit]
  mixed_launch_us: 2.2              # a little more, as on A2 [guess]
  first_mixed_launch_us: 0          # no different [guess]
  core_launch_us: 0.0199            # [fit]
  mixed_core_launch_us: 0.02        # likewise [guess]
  vector_core_launch_us: 0.012      # [guess]
  signal_us: 1                      # [guess]
  hbm_gb_s: 1637                    # [ini]
  hbm_efficiency: 0.941             # [fit]
  strided_row_bytes: 6.05           # [fit]
  l2_gb_s: 6758                     # 128 B a cycle for each core [guess]
  l2_efficiency: 0.628              # [fit]
  l2_usable: 0.869                  # [fit]
  same_line_cycles: 1.87            # [fit]
  memory_latency_cycles: 204        # [fit]
  load_bytes_per_cycle: 108         # [fit]
  store_bytes_per_cycle: 96         # [guess]
  fixpipe_bytes_per_cycle: 86       # [fit]
  copy_cycles: 37.6                 # [fit]
  row_cycles: 0.601                 # [fit]
  line_miss_cycles: 1.7             # [fit]
  request_cycles: 0.544             # [fit]
  page_miss_cycles: 0               # too small to show in [copy] [guess]
  stalled_row_cycles: 0.137         # [fit]
  aliased_row_cycles: 0             # not reported for this generation [guess]
  misaligned_load_cycles: 1         # too small to show in [copy] [guess]
  misaligned_store_cycles: 9.79     # [fit]
  l0b_bytes_per_cycle: 256          # [docs]
  mmad_overhead_cycles: 4.97        # [fit]
  ub_bank_groups: 8                 # [docs]

bounds:
  cube_launch_us: [0.8, 5.1]
  mixed_launch_us: [2, 20]
  first_mixed_launch_us: null
  issue_cycles: null
  mixed_core_launch_us: [0.003, 0.4]
  core_launch_us: [0.003, 0.06]
  hbm_efficiency: [0.85, 1]         # long reads reach 0.98 [copy]
  strided_row_bytes: [2, 128]
  same_line_cycles: [0.5, 2.5]
  l2_efficiency: [0.6, 1]           # vector cores reach 0.8 [copy]
  row_cycles: [0.02, 4]
  line_miss_cycles: [0.2, 6]
  request_cycles: [0.1, 4.5]
  stalled_row_cycles: [0.05, 12]    # a pitch that is one element off costs under a tenth [copy]
  page_miss_cycles: null
  aliased_row_cycles: null
  misaligned_load_cycles: [0.3, 12]
  misaligned_store_cycles: [2, 30]
  mmad_overhead_cycles: [1, 25]
