soc: Ascend910A
dtype: bf16
