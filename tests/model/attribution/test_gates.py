"""Gates are a bias on the scores, and their gradient is that of stock autograd."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from references import stock

import headscope
from headscope.model.core.attention import attend
from headscope.model.core.masks import Mask
from headscope.model.core.records import DotProduct
from headscope.model.running import runner
from support import DISTILGPT2, MARY, SENTIMENT


@given(st.integers(0, 1000), st.integers(1, 9), st.booleans(), st.booleans(), st.sampled_from([None, 2.0]))
def test_a_gate_adds_its_log_to_the_scores(seed, tokens, causal, sink, softcap):
    random = torch.Generator().manual_seed(seed)
    q, k, v = (torch.randn(2, heads, tokens, 8, generator=random) for heads in (4, 2, 2))
    gates = 0.1 + 0.9 * torch.rand(2, tokens, generator=random)
    mask, sinks = (
        Mask.plain(tokens, tokens, causal=causal),
        torch.randn(4, generator=random) if sink else None,
    )
    record = DotProduct(q, k, v, torch.full((4,), 0.4), mask, softcap=softcap, sinks=sinks)
    bias = gates.log()[:, None, None]
    wanted = attend(q, k, v, scale=0.4, bias=bias, mask=mask.dense(), softcap=softcap, sinks=sinks).context
    torch.testing.assert_close(record.gated_output(gates), wanted, atol=2e-5, rtol=0)


def stock_slopes(name, ids, gated, measure, causal):
    """With the log of each gate in the model's own attention mask."""
    levels = torch.tensor([0.25, 0.75])[:, None].repeat(1, len(ids)).requires_grad_()
    mask = torch.where(gated, levels, 1.0).log()[:, None, None].expand(-1, 1, len(ids), -1)
    mask = mask + torch.full((len(ids), len(ids)), -1e9).triu(1) * causal
    logits = stock(name)(torch.tensor([ids] * 2), attention_mask=mask).logits
    return torch.autograd.grad(measure(logits).mean(), levels)[0].sum(0)[gated]


@pytest.mark.extended
def test_a_class_has_the_slopes_of_stock_autograd():
    trace = headscope.run("A dull film with a lovely score", SENTIMENT)
    ids, gated = (
        [token.id for token in trace.tokens],
        torch.tensor([not each.special for each in trace.tokens]),
    )
    wanted = stock_slopes(SENTIMENT, ids, gated, lambda logits: logits[:, 1] - logits[:, 0], causal=False)
    found = trace.attribute(answer="positive", unit="token", deletions=0)
    torch.testing.assert_close(found.scores, wanted, atol=2e-3, rtol=0)
    assert found.check is None


@pytest.mark.parametrize("recomputed", [False, True])
@pytest.mark.extended
def test_a_lead_has_the_slopes_of_stock_autograd(recomputed, monkeypatch):
    monkeypatch.setattr(runner, "GRAPH_TOKENS", 1 if recomputed else runner.GRAPH_TOKENS)
    trace = headscope.run(MARY, DISTILGPT2)
    ids = [token.id for token in trace.tokens]
    wanted = stock_slopes(
        DISTILGPT2,
        ids,
        torch.arange(len(ids)) > 0,
        lambda x: x[:, -1, ids[1]] - x[:, -1, ids[3]],
        causal=True,
    )
    found = trace.attribute(answer="Mary", rival="John", unit="token", deletions=0).scores
    torch.testing.assert_close(found[1:], wanted, atol=2e-3, rtol=0)
