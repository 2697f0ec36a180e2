# Latent attention over a paged cache.
op: attention
dtype: f16
attention: {head: 576, value_head: 512, page: 128}
