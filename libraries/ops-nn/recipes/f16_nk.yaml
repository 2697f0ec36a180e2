preset: f16_kn.yaml
layout: {b: col_major}
