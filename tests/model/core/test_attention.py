import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from headscope.model.core.attention import attend, fused
from headscope.model.core.masks import Bias, Mask

sizes = st.integers(1, 7)


def by_hand(q, k, v, scale, bias, mask):
    group = len(q) // len(k)
    weights = np.zeros((len(q), q.shape[1], k.shape[1]))
    for head, query in np.ndindex(weights.shape[:2]):
        if mask[query].any():
            scores = (k[head // group] @ q[head, query] * scale + bias[head, query])[mask[query]]
            powers = np.exp(scores - scores.max())
            weights[head, query, mask[query]] = powers / powers.sum()
    return weights, weights @ np.repeat(v, group, 0)


@given(st.integers(1, 3), st.integers(1, 3), sizes, sizes, sizes, st.integers(0, 1000))
def test_agrees_with_numpy(key_heads, group, queries, keys, dim, seed):
    random = np.random.default_rng(seed)
    q, bias = (
        random.normal(size=(key_heads * group, queries, dim)),
        random.normal(size=(key_heads * group, queries, keys)),
    )
    k, v = random.normal(size=(2, key_heads, keys, dim))
    mask = random.random((queries, keys)) < 0.6
    steps = attend(*map(torch.tensor, (q, k, v)), scale=0.3, bias=torch.tensor(bias), mask=torch.tensor(mask))
    weights, context = by_hand(q, k, v, 0.3, bias, mask)
    np.testing.assert_allclose(steps.weights, weights, atol=1e-12)
    np.testing.assert_allclose(steps.context, context, atol=1e-12)


def test_a_blocked_key_stays_blocked_when_scores_are_far_below_zero():
    q, k = torch.ones(1, 1, 1), torch.tensor([[[-1e10], [0.0]]])
    assert attend(q, k, k, scale=1.0, mask=torch.tensor([[True, False]])).weights.tolist() == [[[1.0, 0.0]]]


@given(sizes, sizes, st.integers(0, 1000))
def test_a_mask_rule_gives_back_the_mask(queries, keys, seed):
    dense = torch.rand(queries, keys, generator=torch.Generator().manual_seed(seed)) < 0.6
    assert torch.equal(Mask.from_dense(dense).cells(torch.arange(queries), torch.arange(keys)), dense)


@pytest.mark.parametrize(
    ("shape", "rule"),
    [
        ("none", lambda q, k: (q + k) >= 0),
        ("causal", lambda q, k: k <= q),
        ("window", lambda q, k: (k - q).abs() <= 2),
        ("causal_window", lambda q, k: (k <= q) & (q - k < 3)),
        ("padding", lambda q, k: (k < 6) & (q >= 0)),
    ],
)
def test_the_usual_masks_are_named_and_kept_in_linear_memory(shape, rule):
    mask = Mask.from_dense(rule(torch.arange(9)[:, None], torch.arange(9)))
    assert (mask.shape, mask.irregular) == (shape, None)


@given(sizes, sizes, st.booleans())
def test_a_bias_rule_gives_back_the_bias(queries, keys, relative):
    q, k = torch.arange(queries)[:, None], torch.arange(keys)
    dense = torch.stack([(k - q + 0.5 if relative else k * q + 0.5) * head for head in (1, 2)])
    bias = Bias.from_dense(dense)
    assert torch.equal(bias.cells(slice(None), torch.arange(queries), slice(None)), dense)
    assert bias.relative or not relative


@pytest.mark.parametrize("tokens", [128, 129, 200, 1025])
def test_the_fused_kernel_gives_the_same_context_in_bands_or_whole(tokens):
    q, k, v = torch.randn(3, 2, 4, tokens, 8, generator=torch.Generator().manual_seed(0))
    k, v, causal = k[:, :2], v[:, :2], torch.ones(tokens, tokens, dtype=torch.bool).tril()
    expected = attend(q, k, v, scale=0.3, mask=causal).context
    torch.testing.assert_close(fused(q, k, v, scale=0.3, causal=True), expected)
