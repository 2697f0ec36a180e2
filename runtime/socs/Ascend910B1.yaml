format: 1
name: Ascend910B1
extends: Ascend910B2
mhz: 1850                 # [ini]
timing:
  hbm_gb_s: 1800          # [opprof]
  l2_gb_s: 8000           # [opprof]
