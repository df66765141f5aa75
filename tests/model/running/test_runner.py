"""Points, padded batches and gradients, against stock models with torch's own hooks and autograd."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from references import stock

import headscope
from headscope.model.catalogue import CATALOGUE
from headscope.model.core.inputs import Input
from headscope.model.core.media import Media
from headscope.model.core.model import Batch
from headscope.model.core.points import Pass, Point
from headscope.model.loading.load import load as load_folder
from headscope.model.running.replay import Replay
from headscope.model.running.run import run
from headscope.model.running.runner import Runner
from support import BERT, DISTILGPT2, GPT2, MARY, PYTHIA, ROOT, SENTIMENT, T5, TROPHY, tiny_checkpoint

SAMPLES = {"image": "cat.jpg", "audio": "speech.mp3"}


@pytest.mark.parametrize("entry", CATALOGUE, ids=lambda entry: entry.title)
@pytest.mark.extended
def test_gradients_are_those_of_stock_autograd(entry, load):
    model, network, stack = (
        load(entry.name),
        stock(entry.name),
        "encoder" if entry.architecture != "decoder" else "decoder",
    )
    file = (
        Media.of((ROOT / "static/samples" / SAMPLES[entry.reads]).read_bytes())
        if entry.reads in SAMPLES
        else None
    )
    input = Input(text="" if file else TROPHY, target="it was" if entry.architecture == "seq2seq" else None)
    replay = Replay.of(run(model, input.holding(file)), [1])
    source, _, _, target = replay.batch

    def measure(values):
        return (values.flatten() * torch.linspace(-1, 1, values.numel()).mul(1000).sin()).sum()

    zeros, outputs = [], []

    def add_zero(hidden):
        zeros.append(torch.zeros_like(hidden, requires_grad=True))
        return hidden + zeros[-1]

    last = Point("residual", model.kinds[stack].layers - 1, stack)
    hooks = {Point("embedding", None, stack): add_zero, last: outputs.append}
    logits = replay.run(hooks, gradients=True).logits
    (ours,) = torch.autograd.grad(measure(outputs[0] if logits is None else logits), zeros.pop())

    body = network.get_encoder() if target is not None else network
    body = network.get_decoder() if entry.reads == "image_text" else body
    blocks = next(each for each in body.modules() if isinstance(each, torch.nn.ModuleList))
    with (
        blocks[0].register_forward_pre_hook(lambda _, args: (add_zero(args[0]), *args[1:])),
        blocks[-1].register_forward_hook(lambda *call: outputs.append(call[2])),
    ):
        output = network(source, **{} if target is None else {"decoder_input_ids": target})
    if logits is None:
        wanted = outputs[-1][0] if isinstance(outputs[-1], tuple) else outputs[-1]
    elif model.task == "answer_span":
        wanted = torch.stack([output.start_logits, output.end_logits], -1)
    else:
        wanted = output.logits[:, [1]] if output.logits.ndim == 3 else output.logits
    (expected,) = torch.autograd.grad(measure(wanted), zeros.pop())
    error = float((ours - expected).norm() / expected.norm())
    assert error < (2e-2 if entry.name == PYTHIA else 2e-4)


@pytest.mark.extended
def test_every_point_is_the_stock_models_own_value_and_gradient(load):
    trace, network, seen = headscope.run(MARY, GPT2), stock(load(GPT2).name), {}
    block = network.transformer.h[5]

    def note(name, value):
        value = value[0] if isinstance(value, tuple) else value
        seen[name] = value.requires_grad_() if value.is_leaf else value

    with (
        network.transformer.h[0].register_forward_pre_hook(lambda _, args: note("embedding", args)),
        block.register_forward_hook(lambda *call: note("residual", call[2])),
        block.mlp.register_forward_hook(lambda *call: note("mlp_output", call[2])),
        block.attn.c_attn.register_forward_hook(lambda *call: note("qkv", call[2])),
        block.attn.c_proj.register_forward_pre_hook(lambda _, args: note("head_output", args)),
    ):
        output = network(torch.tensor([[token.id for token in trace.tokens]]), output_attentions=True)
    seen["weights"] = output.attentions[5]
    lead = output.logits[0, -1, 5335] - output.logits[0, -1, 1757]
    gradients = dict(zip(seen, torch.autograd.grad(lead, list(seen.values())), strict=True))

    def by_name(values):
        heads = lambda x: x.unflatten(-1, (12, 64)).transpose(1, 2)  # noqa: E731
        split = dict(zip("qkv", map(heads, values["qkv"].split(768, -1)), strict=True))
        return (
            {name: values[name] for name in ("embedding", "residual", "mlp_output")}
            | split
            | {"head_output": heads(values["head_output"])}
        )

    values, wanted = by_name(seen), by_name(gradients)
    values["scores"] = values["q"] @ values["k"].mT / 8
    weights, pulled = seen["weights"], gradients["weights"]
    wanted["scores"] = weights * (pulled - (weights * pulled).sum(-1, keepdim=True))
    for name in values:
        found = trace.activations(point=name, layer=5).values
        torch.testing.assert_close(found, values[name][0].detach(), atol=2e-3, rtol=1e-4)
        found = trace.activations(point=name, layer=5, answer="Mary", rival="John").values
        torch.testing.assert_close(found, wanted[name][0].detach(), atol=2e-4, rtol=1e-3)
    torch.testing.assert_close(trace.activations(point="logits").values[0], output.logits[0, -1].detach())


@pytest.mark.extended
def test_a_hook_changes_the_pass_as_an_edit_does_and_leaves_the_trace_alone():
    trace = headscope.run(MARY, DISTILGPT2)
    before, keep = trace.attention(3, 1), (torch.arange(12) != 4)[:, None, None]
    blocked = torch.zeros(14, 14).index_put((torch.tensor(13), torch.tensor(1)), torch.tensor(-torch.inf))
    for hooks, edit in (
        ({("head_output", 2): lambda x: x * keep}, {"type": "silence", "layer": 2, "head": 4}),
        ({("scores", 4): lambda x: x + blocked}, {"type": "block", "layer": 4, "query": -1, "key": "Mary"}),
    ):
        expected = trace.edit(edit).rerun({})
        assert not torch.allclose(expected, trace.rerun({}), atol=0.01)
        torch.testing.assert_close(trace.rerun(hooks), expected, atol=1e-3, rtol=0)
    assert torch.equal(before, trace.attention(3, 1))


@pytest.mark.parametrize("name", [BERT, SENTIMENT, DISTILGPT2, T5, "tiny-seq2seq", "tiny-encoder"])
@settings(max_examples=4)
@given(lengths=st.lists(st.integers(2, 9), min_size=2, max_size=4))
@pytest.mark.extended
def test_each_row_of_a_padded_batch_is_as_if_alone(name, load, lengths):
    model = load(name)
    texts = [[5 + (row * 7 + at) % 20 for at in range(length)] for row, length in enumerate(lengths)]
    target = torch.tensor([[0, 6, 7]]) if model.architecture == "seq2seq" else None
    at = torch.tensor(lengths)[:, None] - 1 if target is None else torch.full((len(lengths), 1), 2)
    batch = Batch.of(texts, model.padding_id)._replace(
        target=None if target is None else target.expand(len(texts), -1)
    )
    together = Runner(model).run(batch, at=at, record=True)
    for row, text in enumerate(texts):
        alone = Runner(model).run(Batch.of([text])._replace(target=target), at=at[row], record=True)
        torch.testing.assert_close(together.logits[row], alone.logits[0], atol=1e-3, rtol=1e-4)
        site = next(reversed(alone.records))
        rows, cols = (torch.arange(x.shape[2]) for x in (alone.records[site].q, alone.records[site].k))
        found, wanted = together.records[site].item(row, rows, cols), alone.records[site].item(0)
        torch.testing.assert_close(found.weights(None, rows), wanted.weights(None, rows), atol=2e-5, rtol=0)


def test_a_hybrids_layers_keep_the_checkpoints_numbers(tmp_path):
    layers = {"num_hidden_layers": 4, "layer_types": ["conv", "full_attention"] * 2, "num_key_value_heads": 2}
    trace = headscope.run(TROPHY, tiny_checkpoint(tmp_path, "Lfm2ForCausalLM", **layers), max_new_tokens=3)
    ids = torch.tensor([[token.id for token in trace.tokens]])
    first, second = stock(tmp_path)(ids, output_attentions=True).attentions
    assert trace.kinds["decoder"].without_attention == (0, 2)
    torch.testing.assert_close(trace.attention(1, 2), first[0, 2], atol=1e-4, rtol=0)
    torch.testing.assert_close(trace.attention(3, 2), second[0, 2], atol=1e-4, rtol=0)
    assert "no attention" in trace.map(2).labels.notes[0]
    assert trace.heads(metric="self").any(1).tolist() == [False, True, False, True]
    plain = headscope.run(TROPHY, tmp_path)
    effects = plain.sweep(7, 8, corrupted_text=TROPHY.replace("big", "fit")).effects
    assert effects.any(1).tolist() == [False, True, False, True]
    assert plain.overview().pictures[0].eq(255).all()
    assert plain.attention(3, rollout=True, weighting="value").sum(1).allclose(torch.ones(()))
    with pytest.raises(headscope.HeadscopeError, match="Choose one of layers 1, 3"):
        trace.explain(0, 0, 0)


def test_a_point_that_cannot_be_reached_is_refused(tmp_path):
    trace = headscope.run(TROPHY, tiny_checkpoint(tmp_path, "AlbertForMaskedLM", embedding_size=16))
    assert not torch.equal(*(trace.activations(point="q", layer=layer).values for layer in (0, 1)))
    with pytest.raises(headscope.HeadscopeError, match="no residual in layer 1"):
        trace.activations(point="residual", layer=1)


LONGROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [8.0] * 4, "rope_theta": 100.0}
RECURRENT = {
    "num_hidden_layers": 3,
    "lru_width": 32,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "w_init_variance_scale": 30.0,
}


@pytest.mark.parametrize("kv_cache", [True, False])
@pytest.mark.parametrize(
    ("family", "options"),
    [
        (
            "Phi3ForCausalLM",
            {
                "rope_parameters": LONGROPE,
                "original_max_position_embeddings": 19,
                "max_position_embeddings": 64,
            },
        ),
        ("RecurrentGemmaForCausalLM", RECURRENT),
    ],
)
def test_a_generations_rows_are_those_that_were_used(family, options, kv_cache, tmp_path):
    model = load_folder(tiny_checkpoint(tmp_path, family, **options | {"eos_token_id": 63}))
    trace = run(model, Input(text=TROPHY, max_new_tokens=6, kv_cache=kv_cache))
    ids, layer = trace.source.ids, model.kinds["decoder"].attending()[-1]
    for stop, step in enumerate(trace.generation.steps, len(ids) - len(trace.generation.steps)):
        used = stock(tmp_path)(torch.tensor([ids[:stop]]), output_attentions=True, use_cache=False)
        assert step.chosen.probability == pytest.approx(
            float(used.logits[0, -1].softmax(0)[ids[stop]]), abs=1e-4
        )
        torch.testing.assert_close(
            trace.attention(layer, 1)[stop - 1, :stop], used.attentions[-1][0, 1, -1], atol=1e-4, rtol=0
        )


def test_a_cached_generation_keeps_a_mask_with_gaps(tmp_path, monkeypatch):
    model = load_folder(tiny_checkpoint(tmp_path, "LlamaForCausalLM", eos_token_id=63))
    attend = Pass.attend

    def every_other(self, module, q, k, v, **options):
        rows, keys = torch.arange(k.shape[2] - q.shape[2], k.shape[2])[:, None], torch.arange(k.shape[2])
        return attend(self, module, q, k, v, **options | {"mask": (keys <= rows) & ((rows - keys) % 2 == 0)})

    monkeypatch.setattr(Pass, "attend", every_other)
    cached, plain = (run(model, Input(text=TROPHY, max_new_tokens=4, kv_cache=on)) for on in (True, False))
    assert cached.attention(1, 0)[-1, -2] == 0
    torch.testing.assert_close(cached.attention(1, 0), plain.attention(1, 0), atol=1e-5, rtol=0)
