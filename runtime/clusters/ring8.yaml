# Eight chips, each linked to two neighbours. mesh8.yaml has the sources.
format: 1
devices: 8
links:
  - {type: hccs, ring: [0, 1, 2, 3, 4, 5, 6, 7], gb_s: 19, latency_us: 3}
