# One die of an Atlas A3, which is one device. It has the A2's instruction set.
format: 1
name: Ascend910_9391
extends: Ascend910B2
mhz: 1850                 # [ini]
