"""Edits, sweeps and points on a user's own module, against the same change made in its weights."""

import copy

import pytest
import torch
import torch.nn.functional as F
import transformers
from torch import nn

import headscope
from support import TROPHY, tiny_checkpoint


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.out, self.dropout = nn.Linear(8, 24), nn.Linear(8, 8), nn.Dropout(0.5)
        self.attn, self.up, self.down = Attention(), nn.Linear(8, 16), nn.Linear(16, 8)

    def forward(self, x):
        x = x + self.out(self.attn(self.qkv(x)))
        return x + self.dropout(self.down(self.up(x).relu()))


class Attention(nn.Module):
    def forward(self, qkv):
        q, k, v = (each.unflatten(-1, (2, 4)).transpose(1, 2) for each in qkv.split(8, -1))
        return F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)


class Gpt(nn.Module):
    """Like nanoGPT, it returns the last position's logits and a loss of None."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embed, self.h, self.head = nn.Embedding(64, 8), nn.Sequential(Block(), Block()), nn.Linear(8, 64)

    def forward(self, ids):
        return self.head(self.h(self.embed(ids))[:, [-1]]), None


def without_head(model, projection, head):
    model = copy.deepcopy(model).eval()
    model.get_submodule(projection).weight.data[:, 4 * head : 4 * head + 4] = 0
    return model


def test_a_captured_gpt_is_edited_swept_and_patched():
    model, ids = Gpt().eval(), torch.tensor([[1, 2, 3, 4, 5], [9, 8, 7, 6, 5]])
    with headscope.capture(model) as traces:
        logits, _ = model(ids)
    trace, changed = traces[1], without_head(model, "h.0.out", 1)
    with headscope.capture(changed) as expected:
        after, _ = changed(ids)
    edited = trace.edit({"type": "silence", "layer": 0, "head": 1})
    torch.testing.assert_close(edited.attention(1, 0), expected[1].attention(1, 0))
    lead = lambda logits: float((logits[1, 0, 3] - logits[1, 0, 4]).detach())  # noqa: E731
    assert trace.sweep(3, 4).effects[0, 1] == pytest.approx(lead(after) - lead(logits), abs=1e-5)
    torch.testing.assert_close(
        trace.activations(point="residual", layer=1).values, model.h(model.embed(ids))[1].detach()
    )

    patched = trace.sweep(3, 4, contrast=traces[0])
    own = trace.activations(point="head_output", layer=1).values
    by_hand = traces[0].rerun({("head_output", 1): lambda x: torch.stack([own[0], x[0, 1]])[None]}).detach()
    gap = patched.baseline - patched.corrupted_baseline
    assert patched.effects[1, 0] == pytest.approx(
        float(by_hand[3] - by_hand[4] - patched.corrupted_baseline) / gap, abs=1e-4
    )

    model.head.bias.data += 1
    with pytest.raises(headscope.HeadscopeError, match="have changed since"):
        trace.sweep(3, 4)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors", "ignore:enable_nested_tensor")
@pytest.mark.parametrize("batch_first", [True, False])
def test_nn_transformer_is_swept_in_each_kind_of_attention(batch_first):
    torch.manual_seed(0)
    model, turn = (
        nn.Transformer(8, 2, 2, 2, 16, batch_first=batch_first).eval(),
        lambda x: x if batch_first else x.transpose(0, 1),
    )
    padding = torch.arange(6) >= torch.tensor([[6], [4]])
    masks = {
        "src_key_padding_mask": padding,
        "memory_key_padding_mask": padding,
        "tgt_mask": torch.ones(3, 3).triu(1).bool(),
    }
    inputs = turn(torch.randn(2, 6, 8)), turn(torch.randn(2, 3, 8))

    def lead(model):
        output = turn(model(*inputs, **masks)).detach()
        return float(output[1, -1, 0] - output[1, -1, 1])

    with headscope.capture(model) as traces:
        baseline = lead(model)
    for kind, path in {
        "encoder": "encoder.layers.1.self_attn",
        "decoder": "decoder.layers.1.self_attn",
        "cross": "decoder.layers.1.multihead_attn",
    }.items():
        expected = lead(without_head(model, f"{path}.out_proj", 0)) - baseline
        assert traces[1].sweep(0, 1, kind=kind).effects[1, 0] == pytest.approx(expected, abs=1e-5)
    assert traces[1].activations(point="residual", layer=0).values.shape == (4, 8)
    assert (
        not traces[1]
        .edit({"type": "block", "kind": "cross", "query": 0, "key": -1})
        .attention(1, 1, kind="cross")[0, 3]
    )


def test_with_a_tokenizer_a_module_reads_any_text(tmp_path):
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(tiny_checkpoint(tmp_path, "BertModel")),
        Gpt(),
    )
    trace = headscope.run(TROPHY, model, tokenizer=tokenizer, max_new_tokens=2)
    assert model.training
    ids = torch.tensor([[token.id for token in trace.tokens]])
    assert ids[0, -1] == model.eval()(ids[:, :-1])[0].argmax()
    swept = headscope.run(TROPHY, model, tokenizer=tokenizer).sweep(
        "big", "fit", corrupted_text=TROPHY.replace("big", "it")
    )
    assert swept.effects.shape == (2, 2)
    with pytest.raises(headscope.HeadscopeError, match="needs tokenizer="):
        headscope.run(TROPHY, model)
