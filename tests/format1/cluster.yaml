format: 1
devices: 7
links:
  - {type: hccs, mesh: [0, 1, 2], gb_s: 19, latency_us: 3}
  - {type: pcie, ring: [3, 4, 5, 6], gb_s: 12.5, latency_us: 5}
  - {type: roce, pairs: [[2, 3]], gb_s: 22.6, latency_us: 10}
