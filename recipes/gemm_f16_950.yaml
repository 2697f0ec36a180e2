# Half precision on the 950, whose L0C holds a tile twice as large. The last wave is cut up.
format: 1
soc: Ascend950PR
dtype: f16
schedule: split_tail
