# The 36-core Ascend950DT_9591.
format: 1
name: Ascend950DT
extends: Ascend950PR
cube_cores: 36            # [ini]
mhz: 1800                 # [ini]
bytes:
  hbm: 154618822656       # [ini]
timing:
  hbm_gb_s: 4000          # the vendor's roadmap; unsure for this part
  l2_gb_s: 8294           # 128 B a cycle for each core [guess]
