# Causal attention over a paged cache.
op: attention
dtype: f16
attention: {head: 128, causal: true, page: 128}
