# Half precision on the first generation, where the vector unit of the same core empties L0C.
format: 1
soc: Ascend910A
dtype: f16
