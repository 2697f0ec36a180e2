# Two servers like mesh8.yaml, which has the sources. Each chip has a RoCE link to its twin in the other.
format: 1
devices: 16
links:
  - &server {type: hccs, mesh: [0, 1, 2, 3, 4, 5, 6, 7], gb_s: 19, latency_us: 3}
  - {<<: *server, mesh: [8, 9, 10, 11, 12, 13, 14, 15]}
  - type: roce
    pairs: [[0, 8], [1, 9], [2, 10], [3, 11], [4, 12], [5, 13], [6, 14], [7, 15]]
    gb_s: 22.6        # [hixl]
    latency_us: 10    # [guess]
