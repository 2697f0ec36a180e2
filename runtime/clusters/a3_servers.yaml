# Two Atlas A3 servers of a supernode. Each of a server's sixteen dies is a device, with one port to the switches.
#
# Sources:
#   [hixl]   one-way rates of HCCS for blocks of 2 MiB, in the A3 benchmarks of hicann/hixl at 9ed283b
#   [guess]  nothing published pins it down
format: 1
devices: 32
links:
  - &server
    type: hccs
    mesh: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
    switched: true
    gb_s: 158         # [hixl]
    latency_us: 3     # A2's [guess]
  - {<<: *server, mesh: [16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31]}
  - type: hccs
    between:
      - [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
      - [16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31]
    switched: true
    gb_s: 104         # the mean of writing and reading [hixl]
    latency_us: 4     # [guess]
