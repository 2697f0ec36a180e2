# Atlas A2. The other A2 and A3 parts extend this file.
#
# Sources:
#   [ini]     hicann/runtime, src/platform/platform_config
#   [docs]    the Ascend C API reference and hardware guide, hicann/asc-devkit
#   [opprof]  the bandwidth tables of Ascend/msopprof
#   [copy]    the copy, add and GELU benchmarks among the examples of hicann/asc-devkit
#   [fit]     `catlass-gen calibrate --fresh` on published times, which docs/timing.md lists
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
vector_reads: [f32, f16, bf16, i32, i8, i4, f8e4m3, f8e5m2]   # that kernels convert from, by one instruction or several
vector_writes: [f32, f16, bf16, i32, i8]                      # and that they convert to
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

# The measurements of this chip that `timing` was fitted to, or null if there are none. A file that
# changes the chip and gives no measurements of its own only borrows its parameters.
calibration: published times on the 910B1, B2 and B3

timing:
  vector_launch_us: 1.5             # to start vector cores alone; the smallest kernels take 1.1 to 1.8 [copy]
  cube_launch_us: 2.8               # to start cube cores alone [fit]
  mixed_launch_us: 10               # to start both [fit]
  core_launch_us: 0.0686            # more, for each core after the first [fit]
  signal_us: 0.7                    # a cross-core flag in flight [guess]
  issue_cycles: 1                   # of the scalar unit, per instruction [docs]

  hbm_gb_s: 1750                    # nominal [opprof]
  hbm_efficiency: 0.812             # the share of that which it sustains [fit]
  strided_row_bytes: 148            # HBM time that a strided read loses per row, as bytes [fit]
  l2_gb_s: 7780                     # nominal [opprof]
  l2_efficiency: 0.684              # the share of that which it sustains [fit]
  l2_usable: 0.8                    # the share of its size that holds data [fit]
  same_line_cycles: 1.55            # for which one reader keeps a line from the others [fit]
  memory_latency_cycles: 256        # from a copy's last cycle to its result [fit]

  load_bytes_per_cycle: 103         # global memory to L1 or UB, per core [fit]
  store_bytes_per_cycle: 108        # UB to global memory, per core; taken to be as fast [guess]
  fixpipe_bytes_per_cycle: 87.2     # L0C to global memory, per core [fit]
  copy_cycles: 19                   # per copy to or from global memory [fit]
  row_cycles: 1.85                  # per row of a strided read [fit]
  line_miss_cycles: 3.25            # per line that misses L2 [fit]
  split_row_cycles: 13.2            # per row that starts inside a line and runs into the next [fit]
  aliased_row_cycles: 1.43          # per row, when the pitch is 32, 48, 64… KiB [fit]
  misaligned_load_cycles: 8.62      # per line of a row that starts off a 128 B boundary [fit]
  misaligned_store_cycles: 8        # likewise; as on the 950 [guess]

  l0a_bytes_per_cycle: 256          # [docs]
  l0b_bytes_per_cycle: 128          # [docs]
  bias_bytes_per_cycle: 32          # [docs]
  l0c_bytes_per_cycle: 128          # L0C to UB, on chips that have the path [docs]
  mte1_overhead_cycles: 24          # per copy [guess]
  mmad_overhead_cycles: 9           # per instruction [guess]
  mmad_latency_cycles: 52           # from its last cycle to its result [guess]

  vector_bytes_per_cycle: 256       # [docs]
  vector_slow_lanes: 32             # elements per cycle of exp, ln, sqrt and div [docs]
  vector_slowdown: 1.2              # over the ideal rate [copy]

# What `calibrate` may fit, and the least and the most that each can be. Left free, a fit trades one
# parameter against another, and ends at values that direct measurements rule out.
bounds:
  cube_launch_us: [1.5, 5.1]        # the smallest vendor GEMM takes 5.1 µs in all
  mixed_launch_us: [4, 20]
  core_launch_us: [0.005, 0.15]     # likewise, with 24 cores
  hbm_efficiency: [0.65, 0.95]      # long reads reach 0.8 [copy]
  strided_row_bytes: [16, 512]      # less than a line
  l2_efficiency: [0.55, 0.95]       # cube cores reach 0.63, and vector cores 0.75 [copy]
  l2_usable: [0.7, 1]
  same_line_cycles: [0.5, 4]        # at most a line's time at the port's width
  memory_latency_cycles: [100, 800]
  load_bytes_per_cycle: [80, 160]   # long rows that hit L2 reach 113 [copy]
  fixpipe_bytes_per_cycle: [64, 128]
  copy_cycles: [5, 60]              # copies of 128 B follow each other in 21 cycles [copy]
  row_cycles: [0.3, 5]
  line_miss_cycles: [0.5, 10]
  split_row_cycles: [2, 40]
  aliased_row_cycles: [0.3, 10]
  misaligned_load_cycles: [2, 30]   # a pitch that is one element off makes loads 1.9 times slower [copy]
