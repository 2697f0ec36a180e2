"""What a query or a token does not see may hold anything, and what it does see still counts."""

import catlass_npu as npu
import numpy as np
import pytest
from support import TOLERANCES, check, values

JUNK = [np.nan, np.inf, -np.inf]


def attention(q, k, v, bias, cap):
    """Query by query, from the keys that it sees alone. `bias` is -inf at the others."""
    y, group = np.zeros((*q.shape[:3], v.shape[3])), q.shape[1] // k.shape[1]
    q, k, v = (it.astype(float) for it in (q, k, v))
    for at in np.ndindex(q.shape[:3]):
        seen, head = bias[at] > -np.inf, (at[0], at[1] // group)
        if seen.any():
            scores = k[head][seen] @ q[at] / q.shape[3] ** 0.5
            scores = (cap * np.tanh(scores / cap) if cap else scores) + bias[at][seen]
            odds = np.exp(scores - scores.max())
            y[at] = (odds[:, None] * v[head][seen]).sum(0) / odds.sum()
    return y


def as_pages(random, k, v, page):
    """Both caches in shuffled blocks, and the table."""
    batch, heads, keys, _ = k.shape
    order = random.permutation(batch * keys // page)
    cut = (it.reshape(batch, heads, -1, page, it.shape[3]).swapaxes(1, 2) for it in (k, v))
    caches = [it.reshape(-1, *it.shape[2:])[order] for it in cut]
    return *caches, np.argsort(order).reshape(batch, -1)


@pytest.mark.parametrize("mask", [None, "floats", "booleans", "short"])
@pytest.mark.parametrize("cache", [None, "past", "lengths", "paged"])
@pytest.mark.parametrize(("queries", "keys"), [(1, 35), (19, 35), (1, 560), (135, 560)])
@np.errstate(invalid="ignore")
def test_attention_ignores_hidden_keys_and_values(mask, cache, queries, keys):
    random = np.random.default_rng([queries, keys, len(mask or ""), len(cache or "")])
    dtype = [np.float16, npu.bfloat16, np.float32][random.integers(3)]
    is_causal, cap = mask is None or random.random() < 0.5, random.choice([0.0, 4.0])
    q, k, v = (
        random.standard_normal((2, *shape)).astype(dtype)
        for shape in [(2, queries, 8), (1, keys, 8), (1, keys, random.choice([5, 72]))]
    )
    options, key, bias = {}, np.arange(keys), np.zeros((2, 2, queries, keys))
    lengths = np.array([keys, keys - 9] if cache in ("lengths", "paged") else [keys] * 2)
    before = lengths - queries if cache else np.zeros(2, int)
    last = before[:, None] + np.arange(queries) if is_causal else np.full((2, queries), keys)
    bias += np.where(key <= np.minimum(last, lengths[:, None] - 1)[:, None, :, None], 0, -np.inf)
    if mask:
        covered, rows = keys - 4 * (mask == "short"), random.choice([1, queries])
        sees = (random.random((2, 1, rows, covered)) < 0.8) & (random.random(covered) < 0.8)
        sees[1, 0, 0] &= random.random() < 0.5
        added = np.where(sees, random.integers(-2, 3, sees.shape) * (mask != "booleans"), -np.inf)
        options["attn_mask"] = sees if mask == "booleans" else added.astype(dtype)
        bias[..., :covered] += added
        bias[..., covered:] = -np.inf

    # Junk fills the keys that no query sees, and a few values and one key that only some do.
    unseen = (bias == -np.inf).all((1, 2))
    for it in (k, v):
        it[:, 0][unseen] = random.choice(JUNK, it[:, 0][unseen].shape)
    for column, junk in enumerate([*JUNK, np.inf, -np.inf]):
        v[0, 0, max(last[0, -1].clip(max=keys - 1) - 2 * column, 0), min(column, 3)] = junk
    k[1, 0, last[1, -1].clip(max=keys - 1)] = np.nan
    wanted = attention(q, k, v, bias, cap)

    if cache == "past":
        (options["past_key"], k), (options["past_value"], v) = (
            np.split(it, [keys - queries], 2) for it in (k, v)
        )
    elif cache:
        options["nonpad_kv_seqlen"] = lengths
    if cache == "paged":
        k, v, options["block_table"] = as_pages(random, k, v, 7)
    with npu.use_device(random.choice(["Ascend910B2", "Ascend950PR"])):
        found = npu.call("FlashAttention", q, k, v, is_causal=is_causal, softcap=cap, **options)
    tolerance = 2 * TOLERANCES[found.dtype.name]
    np.testing.assert_allclose(found.numpy().astype(float), wanted, tolerance, tolerance)


@pytest.mark.parametrize("soc", ["Ascend910B2", "Ascend950PR"])
def test_attention_takes_the_wide_heads_of_latent_attention(soc):
    random = np.random.default_rng(576)
    q, k, v = (
        random.standard_normal((1, *shape)).astype(np.float16)
        for shape in [(70, 2, 576), (1, 300, 576), (1, 300, 512)]
    )
    with npu.use_device(soc):
        found = npu.call("FlashAttention", q, k, v)
    wanted, tolerance = attention(q, k, v, np.zeros((1, 70, 2, 300)), 0), 2 * TOLERANCES["float16"]
    np.testing.assert_allclose(found.numpy().astype(float), wanted, tolerance, tolerance)


@pytest.mark.parametrize(("queries", "is_causal"), [(9, False), (1, True)])
def test_attention_that_hides_no_key_is_one_launch(queries, is_causal):
    q, k = values((1, 2, queries, 8)), values((1, 2, 9, 8))
    with npu.profile() as profile:
        npu.call("FlashAttention", q, k, k, nonpad_kv_seqlen=[7], is_causal=is_causal)
    assert [it.name for it in profile.records[0].launches] == ["FlashAttention"]


def test_an_expert_under_a_logit_of_minus_infinity_may_hold_anything():
    x, (gate, up, down) = values((3, 8)) / 4, values((3, 4, 8, 8)) / 4
    logits = np.where(np.arange(4) == 2, np.zeros((3, 1)), -np.inf)
    gated = x @ gate[2].T
    wanted = (gated / (1 + np.exp(-gated)) * (x @ up[2].T)) @ down[2].T
    down[[0, 1, 3]] = np.reshape(JUNK, (3, 1, 1))
    check(npu.call("MoE", x, logits, gate, up, down, k=3), wanted)


def test_softmax_gives_zero_under_minus_infinity_in_any_part_of_a_long_row():
    x = np.full((2, 70_000), -np.inf, np.float32)
    x[0, :2] = x[1, -2:] = 5
    check(npu.call("Softmax", x), (x > 0) / 2, exactly=True)
