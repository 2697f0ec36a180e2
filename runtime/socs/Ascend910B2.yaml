# Atlas A2. The other A2 and A3 parts extend this file.
#
# Sources:
#   [ini]     hicann/runtime, src/platform/platform_config
#   [docs]    the Ascend C API reference and hardware guide, hicann/asc-devkit
#   [opprof]  the bandwidth tables of Ascend/msopprof
#   [start]   a starting value from published kernel times; not calibrated against this simulator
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
vector_reads: [f32, f16, bf16, i32, i8, i4, f8e4m3, f8e5m2]   # fp8 by operations on its bits, as in CATLASS
vector_writes: [f32, f16, bf16, i32, i8]                      # [docs]
await_stops_issue: true   # a cross-core wait holds every pipe, not only its own [docs]

event_ids: 8              # per pair of pipes [docs]
queue_depth: 32           # instructions per pipe [docs]
unit_flag: true           # [docs]

timing:
  launch_us: 4.0                    # [start]
  vector_launch_us: 8.8             # more, when cube and vector cores start together [start]
  signal_us: 0.7                    # a cross-core flag in flight [start]
  issue_cycles: 1                   # of the scalar unit, per instruction [docs]

  hbm_gb_s: 1500                    # sustained; 1750 nominal [opprof] [start]
  l2_gb_s: 5000                     # sustained; 7780 nominal [opprof] [start]
  l2_usable: 0.9                    # share of its size [start]
  strided_line_bytes: 260           # HBM time that a strided read loses per line, as bytes [start]
  same_line_cycles: 1.9             # for which one reader keeps a line from the others [start]
  memory_latency_cycles: 195        # [start]

  load_bytes_per_cycle: 108         # global memory to L1 or UB, per core [start]
  store_bytes_per_cycle: 108        # UB to global memory, per core [start]
  fixpipe_bytes_per_cycle: 80       # [start]
  line_request_cycles: 2.1          # per 512 B line of a strided read [start]
  line_miss_cycles: 2.7             # per line that misses L2 [start]
  misaligned_load_cycles: 9.5       # per line, when rows start off a 128 B boundary [start]
  misaligned_store_cycles: 8        # likewise [start]

  l0a_bytes_per_cycle: 256          # [docs]
  l0b_bytes_per_cycle: 128          # [docs]
  bias_bytes_per_cycle: 32          # [docs]
  l0c_bytes_per_cycle: 128          # L0C to UB, on chips that have the path [docs]
  mte1_overhead_cycles: 24          # per copy [start]
  mmad_overhead_cycles: 9           # per instruction [start]
  mmad_latency_cycles: 52           # from its last cycle to its result [start]

  vector_bytes_per_cycle: 256       # [docs]
  vector_slow_lanes: 32             # elements per cycle of exp, ln, sqrt and div [docs]
  vector_slowdown: 1.28             # over the ideal rate [start]
