dtype: f16
preset: skinny
register: {prefer: [{m: [1, 64]}]}
