# One die of an Atlas A3, which is one device. It has the A2's instruction set.
format: 1
name: Ascend910_9391
extends: Ascend910B2
mhz: 1850                 # [ini]
server: a3
timing:
  hbm_gb_s: 1800          # the 910B1's, which has its clock; its vendor GEMMs sustain 1390 [guess]
  l2_gb_s: 8000           # likewise [guess]
