format: 1
name: Ascend910B3
extends: Ascend910B2
cube_cores: 20            # [ini]
calibration: published times on the 910B3, in one fit with the B1 and B2
