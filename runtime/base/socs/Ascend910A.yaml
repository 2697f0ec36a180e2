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
  fixpipe: 0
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

instructions:             # [docs]
  DataCopy: [GM>L1, GM>UB, UB>GM, UB>UB]
  Load3Dv1: [L1>L0A]      # 16 pixels at a time
  AtomicAdd: [f32]
  Add: [i32, f16, f32]
  Sub: [i32, f16, f32]
  Mul: [i32, f16, f32]
  Max: [i32, f16, f32]
  Min: [i32, f16, f32]
  Adds: [f16, f32]
  Muls: [f16, f32]
  Compare: [f16, f32]
  Relu: [f16]
  PairReduce: [f16]
  BlockReduce: [f16]
  WholeReduce: [f16]
  TransDataTo5HD: [i8, u8, i16, u16, f16]
  CastNone: [i8>f16, u8>f16, i16>f16, f16>i8, f16>u8, f16>f32, i32>f32, f32>f16]
  CastRint: [f16>i32, f32>i64]
  CastFloor: &rounded [f16>i8, f16>u8, f16>i32, f32>i64]
  CastCeil: *rounded
  CastRound: *rounded
  CastTrunc: *rounded
  DataCopyPad: null
  Nd2Nz: null
  FillStrided: null
  LoadDataWithTranspose: null
  Load3Dv2: null
  Fixpipe: null
  FixpipeScaled: null
  AtomicMax: null
  AtomicMin: null
  MaskCount: null
  Copy: null
  Brcb: null
  Gather: null
  Gatherb: null
  GatherMask: null
  Maxs: null
  Mins: null
  AddRelu: null
  SubRelu: null
  LeakyRelu: null
  MulAddDst: null
  FusedMulAdd: null
  MulAddRelu: null
  ShiftLeft: null
  ShiftRight: null
  CompareScalar: null
  SelectScalar: null
  SelectEach: null
  ReduceOrder: null

stand_ins:
  DataCopyPad: [GM>UB, UB>GM]
  Nd2Nz: [GM>L1]
  FillStrided: [L1]
  Unload: [L0C>UB]        # the vector unit copies accumulators to plain rows

calibration: null

timing:
  signal_us: 2            # a barrier through global memory [guess]
  hbm_gb_s: 1200          # secondary sources; [ini] has 1024 sustained
  l2_gb_s: 4096           # 128 B a cycle for each core [guess]
  l0a_bytes_per_cycle: 512          # [ini]
  l0b_bytes_per_cycle: 256          # [ini]
  l0c_bytes_per_cycle: 256          # the vector unit's width [guess]
