# Causal attention over a paged cache, on the 950.
soc: Ascend950PR
op: attention
dtype: f16
attention: {head: 128, causal: true, page: 128}
