format: 1
name: StoredBoard
extends: Ascend910B2
cube_cores: 20
cube_k_per_cycle: {i4: null}
timing: {hbm_gb_s: 1200}
calibration: null
