format: 1
name: Ascend910B3
extends: Ascend910B2
cube_cores: 20            # [ini]
