format: 1
name: Ascend910B1
extends: Ascend910B2
mhz: 1850                 # [ini]
calibration: published times on the 910B1, in one fit with the B2 and B3
timing:
  hbm_gb_s: 1800          # [opprof]
  l2_gb_s: 8000           # [opprof]
