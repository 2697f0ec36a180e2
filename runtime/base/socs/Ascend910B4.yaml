format: 1
name: Ascend910B4
extends: Ascend910B2
cube_cores: 20            # [ini]
mhz: 1500                 # [ini]; Ascend/msopprof says 1650
bytes:                    # [ini]
  l2: 100663296
  hbm: 34359738368
timing:
  hbm_gb_s: 800           # [opprof]
  l2_gb_s: 4000           # [opprof]
