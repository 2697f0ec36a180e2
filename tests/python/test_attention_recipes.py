"""`op: attention` against NumPy."""

import numpy as np
import pytest
from support import RANDOM


def attention(q, k, v, is_causal):
    k, v = (it.astype(float).repeat(q.shape[1] // k.shape[1], 1) for it in (k, v))
    queries, keys = q.shape[2], k.shape[2]
    weights = np.exp(q.astype(float) @ k.mT / np.sqrt(q.shape[3]))
    if is_causal:
        weights *= np.tri(queries, keys, keys - queries)
    totals = weights.sum(-1, keepdims=True)
    return weights @ v / np.where(totals == 0, 1, totals)


@pytest.mark.parametrize("soc", ["910B2", "950PR"])
@pytest.mark.parametrize(
    ("keys", "shape", "kv_heads"),
    [
        ({"head": 128}, (2, 3, 131, 77), 3),
        ({"head": 72, "causal": True}, (1, 4, 150, 601), 2),
        ({"head": 72, "causal": True}, (1, 2, 40, 25), 1),
        ({"head": 128, "causal": True, "page": 128}, (1, 8, 1, 5001), 2),
        ({"head": 576, "value_head": 512, "causal": True, "page": 64}, (2, 70, 2, 700), 1),
    ],
)
def test_attention_at_ragged_shapes(run, soc, keys, shape, kv_heads):
    (batch, heads, queries, length), head = shape, keys["head"]
    q = (2 * RANDOM.standard_normal((batch, heads, queries, head))).astype("f2")
    k, v = (
        RANDOM.standard_normal((batch, kv_heads, length, width)).astype("f2")
        for width in (head, keys.get("value_head", head))
    )
    q[:, 0, 0] = 0
    (y,) = run({"op": "attention", "soc": soc, "dtype": "f16", "attention": keys}, q=q, k=k, v=v)
    np.testing.assert_allclose(y, attention(q, k, v, keys.get("causal")), 2e-3, 2e-3)
