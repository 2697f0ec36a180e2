# Atlas A2. The other A2 and A3 parts extend this file.
#
# Sources:
#   [ini]     hicann/runtime, src/platform/platform_config
#   [docs]    the Ascend C API reference and hardware guide, hicann/asc-devkit
#   [opprof]  the bandwidth tables of Ascend/msopprof
#   [copy]    the copy, add and GELU benchmarks among the examples of hicann/asc-devkit
#   [kpp]     the tables of instruction costs in Ascend/mskpp
#   [probe]   the copy and launch probes of JINX0004/op_opt and shane-kshongmo/vTriton
#   [fit]     fitted to published times, as docs/timing.md describes
#   [guess]   nothing published pins it down
format: 1
name: Ascend910B2
architecture: AtlasA2
cube_cores: 24            # [ini]
vectors_per_cube: 2       # 0 for a coupled core, which has its own vector unit [ini]
mhz: 1800                 # [ini]

bytes:                    # [ini]
  l1: 524288
  l0a: 65536
  l0b: 65536
  l0c: 131072
  ub: 196608
  bias_table: 1024
  fixpipe: 2048           # its scales
  l2: 201326592
  hbm: 68719476736

# The types that the cube multiplies, and the depth in k of the 16 × 16 block it finishes per cycle. [docs]
cube_k_per_cycle: {f16: 16, bf16: 16, f32: 4, hf32: 8, i8: 32, i4: 64}
hf32_mantissa_bits: 11    # hicann/pto-isa
l0a_is_zn: false          # L0A holds zZ [docs]

bias_types: [f32, f16, i32]             # that the copy to the bias table reads [docs]
fixpipe_types: [f32, f16, bf16, i32]    # that it stores without a scale [docs]
fixpipe_transposes: false               # whether it stores column-major [docs]
fixpipe_reaches_ub: false               # [docs]
vector_reads: [f32, f16, bf16, i32, i8, i4, f8e4m3, f8e5m2, f4e2m1]   # that kernels convert from, by one instruction or several
vector_writes: [f32, f16, bf16, i32, i8]                              # and that they convert to
await_stops_issue: true   # a cross-core wait holds every pipe, not only its own [docs]

event_ids: 8              # per pair of pipes [docs]
queue_depth: 32           # instructions per pipe [docs]
unit_flag: true           # [docs]

# Each instruction, with the paths or the types that the chip has it for. [docs]
instructions:
  DataCopy: [GM>L1, GM>UB, UB>GM, UB>UB, L1>GM, L1>BT, L1>FB]
  DataCopyPad: [GM>UB, UB>GM]
  Nd2Nz: [GM>L1]
  Fill: [L1, L0A, L0B]                # whole fractals, with no gaps
  FillStrided: [L1, L0A, L0B]         # Fill with blockNum and dstGap
  LoadData: [GM>L1, GM>L0A, GM>L0B, L1>L0A, L1>L0B]
  LoadDataWithTranspose: [L1>L0A, L1>L0B]
  Load3Dv2: [L1>L0A, L1>L0B]
  Fixpipe: [L0C>GM, L0C>L1]
  FixpipeScaled: [i32>f16, i32>i8, i32>u8, f32>i8, f32>u8]
  AtomicAdd: [i8, i16, i32, f16, bf16, f32]
  AtomicMax: [i8, i16, i32, f16, bf16, f32]
  AtomicMin: [i8, i16, i32, f16, bf16, f32]

  MaskCount: [any]                    # a count of elements in place of a mask and repeats
  Duplicate: [i16, u16, i32, u32, f16, bf16, f32]
  Copy: [i16, u16, i32, u32, f16, bf16, f32]
  Brcb: [i16, u16, i32, u32, f16, bf16, f32]
  Gather: [i16, u16, i32, u32, f16, bf16, f32]
  Add: [i16, i32, f16, f32]
  Sub: [i16, i32, f16, f32]
  Mul: [i16, i32, f16, f32]
  Max: [i16, i32, f16, f32]
  Min: [i16, i32, f16, f32]
  Adds: [i16, i32, f16, f32]
  Muls: [i16, i32, f16, f32]
  Maxs: [i16, i32, f16, f32]
  Mins: [i16, i32, f16, f32]
  AddRelu: [i16, f16, f32]
  SubRelu: [i16, f16, f32]
  Relu: [i32, f16, f32]
  Abs: [f16, f32]
  Exp: [f16, f32]
  Ln: [f16, f32]
  Sqrt: [f16, f32]
  Rsqrt: [f16, f32]
  Reciprocal: [f16, f32]
  Div: [f16, f32]
  LeakyRelu: [f16, f32]
  Axpy: [f16, f32]
  MulAddDst: [f16, f32]
  FusedMulAdd: [f16, f32]
  MulAddRelu: [f16, f32]
  Not: [i16, u16]
  And: [i16, u16]
  Or: [i16, u16]
  ShiftLeft: [i16, u16, i32, u32]
  ShiftRight: [i16, u16, i32, u32]
  Compare: [i32, f16, f32]
  CompareScalar: [i32, f16, f32]
  Select: [f16, f32]                  # mode 0: every repeat takes the same bits
  SelectScalar: [f16, f32]            # mode 1: between a tensor and a scalar
  SelectEach: [f16, f32]              # mode 2: between two tensors
  PairReduce: [f16, f32]
  BlockReduce: [f16, f32]
  WholeReduce: [f16, f32]
  ReduceOrder: [any]                  # other results of WholeReduce than a value and then its index
  Gatherb: [u16, u32]
  GatherMask: [i16, u16, i32, u32, f16, bf16, f32]
  TransDataTo5HD: [i8, u8, i16, u16, i32, u32, f16, f32]

  CastNone: [i4>f16, i8>f16, u8>f16, i16>f16, i16>f32, f16>i4, f16>i8, f16>u8, f16>f32, bf16>f32,
    i32>i16, i32>f16, i32>f32, i32>i64, f32>f16, i64>i32]
  CastRint: &rounded [i16>f16, f16>i4, f16>i8, f16>u8, f16>i16, f16>i32, bf16>i32, i32>f32,
    f32>i16, f32>f16, f32>bf16, f32>i32, f32>f32, f32>i64, i64>f32]
  CastFloor: *rounded
  CastCeil: *rounded
  CastRound: *rounded
  CastTrunc: *rounded
  CastOdd: [f32>f16]

# Instructions that the simulator lends the chip, because its documents give no way. `check` names
# those that a recipe needs. A cast that `vector_reads` or `vector_writes` needs is lent too.
stand_ins: {}

# How devices are linked by default: as in the cluster `two_servers` (a2), or `a3_servers` (a3).
server: a2

# The measurements of this chip that `timing` was fitted to, or null if there are none. A file that
# changes the chip and gives no measurements of its own only borrows its parameters.
calibration: published times on the 910B1, B2 and B3

# Costs that those measurements leave open. `profile` and `tune` name the ones that a kernel leans on.
unmeasured: [signals, short_reads, short_stores, misaligned_stores, atomics, im2col]

timing:
  vector_launch_us: 1.5             # to start vector cores alone; the smallest kernels take 1.1 to 1.8 [copy]
  cube_launch_us: 2.63              # to start cube cores alone [fit]
  mixed_launch_us: 3                # to start both; a small kernel on one block takes 3.8 in all [probe]
  first_mixed_launch_us: 9.77       # the least that such a kernel's first launch takes in all [fit]
  core_launch_us: 0.138             # more, for each core after the first, with cube cores alone [fit]
  mixed_core_launch_us: 0.207       # likewise, with both [fit]
  vector_core_launch_us: 0.0686     # likewise, with vector cores alone [guess]
  signal_us: 0.7                    # a cross-core flag in flight [guess]
  issue_cycles: 10.2                # of the scalar unit, per instruction with its arithmetic [fit]
  loop_issue_cycles: 4              # for one that directly follows another of its kind [kpp]

  hbm_gb_s: 1750                    # nominal [opprof]
  hbm_efficiency: 0.888             # the share of that which it sustains [fit]
  strided_row_bytes: 27.7           # HBM time that a strided read loses per row, as bytes [fit]
  l2_gb_s: 7780                     # nominal [opprof]
  l2_efficiency: 0.702              # the share of that which it sustains [fit]
  l2_usable: 0.83                   # the share of its size that holds data [fit]
  same_line_cycles: 2.65            # for which one reader keeps a line that comes from HBM from the others [fit]
  memory_latency_cycles: 399        # from a copy's last cycle to its result [fit]

  load_bytes_per_cycle: 114         # global memory to L1 or UB, per core [fit]
  store_bytes_per_cycle: 108        # UB to global memory, per core; taken to be as fast [guess]
  fixpipe_bytes_per_cycle: 102      # L0C to global memory, per core [fit]
  copy_cycles: 13.8                 # per copy to or from global memory [fit]
  row_cycles: 0.343                 # per row of a strided read [fit]
  request_cycles: 1.82              # per line that such a row touches, for the share that it leaves unread [fit]
  line_miss_cycles: 3.58            # per line that misses L2 [fit]
  page_miss_cycles: 7.55            # more, for rows 4 KiB or more apart  while HBM is busy [fit]
  stalled_row_cycles: 20.2          # per row that stalls Nd2Nz, by its length and alignment [fit]
  aliased_row_cycles: 2.89          # per 512 B, if the pitch is an odd multiple of 32 KiB [fit]
  misaligned_load_cycles: 7.73      # per line of any other read's row that starts off 128 B [fit]
  misaligned_store_cycles: 8        # per line of a stored row that starts off 32 B; as on the 950 [guess]

  l0a_bytes_per_cycle: 256          # [docs]
  l0b_bytes_per_cycle: 128          # [docs]
  bias_bytes_per_cycle: 32          # [docs]
  l0c_bytes_per_cycle: 128          # L0C to UB, and UB to L1, on chips that have those paths [docs]
  mte1_overhead_cycles: 2           # per copy [kpp]
  mte1_latency_cycles: 28           # from its last cycle to its result [docs]
  mmad_overhead_cycles: 19.4        # per instruction [fit]
  mmad_latency_cycles: 52           # from its last cycle to its result [guess]

  vector_bytes_per_cycle: 256       # [docs]
  vector_slow_lanes: 32             # elements per cycle of exp, ln, sqrt and div [docs]
  vector_slowdown: 1                # over those rates [kpp]
  vector_latency_cycles: 24         # from an instruction's last cycle to its result; a barrier waits for it [copy]
  ub_bank_groups: 16                # that each take one block a cycle; 0 for no conflicts [docs]

# What `calibrate` may fit, and the least and the most that each can be. Left free, a fit trades one
# parameter against another, and ends at values that direct measurements rule out.
bounds:
  cube_launch_us: [1.5, 5.1]        # the smallest vendor GEMM takes 5.1 µs in all
  mixed_launch_us: [2.5, 20]
  first_mixed_launch_us: [7, 20]    # a small kernel on one block takes 8.3 µs the first time
  core_launch_us: [0.02, 0.3]
  mixed_core_launch_us: [0.05, 0.4]
  issue_cycles: [7, 15]             # a loop of Add takes 13 cycles a call, and a scalar read of UB 11
  hbm_efficiency: [0.75, 0.95]      # long reads reach 0.8 [copy]
  strided_row_bytes: [1, 128]
  l2_efficiency: [0.55, 0.95]       # cube cores reach 0.63, and vector cores 0.75 [copy]
  l2_usable: [0.7, 1]
  same_line_cycles: [0.5, 5]        # at most a line's time at the port's width
  memory_latency_cycles: [100, 400] # a copy that is waited for takes 200 cycles more [probe]
  load_bytes_per_cycle: [90, 140]   # 128 on one core, and 108 on twenty [probe]
  fixpipe_bytes_per_cycle: [64, 128]
  copy_cycles: [5, 60]              # copies of 128 B follow each other in 21 cycles [copy]
  row_cycles: [0.2, 1]
  request_cycles: [1.8, 3]          # a row of 256 B takes 3.5 to 3.9 cycles in all [probe]
  line_miss_cycles: [0.5, 10]
  page_miss_cycles: [2, 30]
  stalled_row_cycles: [12, 30]      # rows of 32 B take 15 cycles on one core, and 21 on twenty [probe]
  aliased_row_cycles: [0.3, 10]
  misaligned_load_cycles: [2, 30]
  mmad_overhead_cycles: [6, 30]     # sources say 6 to 25
