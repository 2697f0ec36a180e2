format: 1
name: Ascend910B1
extends: Ascend910B2
mhz: 1850                 # [ini]
timing:
  hbm_gb_s: 1543          # the 910B2's sustained share of 1800 nominal [opprof]
  l2_gb_s: 5141           # likewise, of 8000 [opprof]
