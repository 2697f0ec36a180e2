# One Atlas A2 server: eight chips, with a link between each pair.
#
# Sources:
#   [hixl]   one-way rates between two chips, in the A2 benchmarks of hicann/hixl
#   [guess]  nothing published pins it down
format: 1
devices: 8
links:
  - type: hccs
    mesh: [0, 1, 2, 3, 4, 5, 6, 7]
    gb_s: 19          # in each direction [hixl]
    latency_us: 3     # of a transfer and the notice that it has landed [guess]
