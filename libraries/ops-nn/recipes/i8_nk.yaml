preset: f16_kn.yaml
dtype: i8
layout: {b: col_major}
