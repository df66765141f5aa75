"""Many families, as tiny random checkpoints in local folders."""

import json
from functools import partial
from unittest.mock import patch

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from references import eager_weights, largest_error, stock
from safetensors.torch import load_file, save_file

from headscope.model.analysis.explain import ExplainRequest, explain
from headscope.model.analysis.positions import PositionsRequest, positions
from headscope.model.core.inputs import Input
from headscope.model.core.points import Pass
from headscope.model.errors import UnsupportedError
from headscope.model.experiments.sweep import SweepRequest, sweep
from headscope.model.loading import linears, onednn
from headscope.model.loading.load import adopt, load
from headscope.model.running.run import run
from support import BERT, GPT2, TROPHY, tiny_checkpoint

GROUPED = {"num_key_value_heads": 2, "head_dim": 16}
SEQ2SEQ = {
    "encoder_ffn_dim": 32,
    "decoder_ffn_dim": 32,
    "decoder_layers": 2,
    "decoder_attention_heads": 4,
    "init_std": 0.3,
}
FAMILIES = {
    "LlamaForCausalLM": (GROUPED, "rotary", "causal"),
    "Qwen2ForCausalLM": (GROUPED, "rotary", "causal"),
    "Qwen3ForCausalLM": (GROUPED, "rotary", "causal"),
    "MistralForCausalLM": (GROUPED | {"sliding_window": 4}, "rotary", "causal_window"),
    "Gemma2ForCausalLM": (
        GROUPED | {"sliding_window": 4, "attn_logit_softcapping": 0.5},
        "rotary",
        "causal_window",
    ),
    "GptOssForCausalLM": (GROUPED | {"num_local_experts": 2, "num_experts_per_tok": 1}, "rotary", "causal"),
    "PhiForCausalLM": ({}, "rotary", "causal"),
    "OPTForCausalLM": ({"ffn_dim": 32, "word_embed_proj_dim": 32, "init_std": 0.3}, "learned", "causal"),
    "AlbertForMaskedLM": ({"embedding_size": 16}, "learned", "none"),
    "ElectraForMaskedLM": ({"embedding_size": 16}, "learned", "none"),
    "BartForConditionalGeneration": (SEQ2SEQ, "learned", "none"),
    "MarianMTModel": (
        SEQ2SEQ | {"decoder_start_token_id": 0, "decoder_vocab_size": 64},
        "sinusoidal",
        "none",
    ),
    "DebertaV2ForMaskedLM": ({"relative_attention": True, "position_biased_input": False}, "unknown", "none"),
    "BloomForCausalLM": ({}, "relative_bias", "causal"),
}
OWN_SCORES = ("DebertaV2ForMaskedLM", "BloomForCausalLM")


@pytest.mark.filterwarnings("ignore:.*torch.jit.script:DeprecationWarning")  # inside transformers' DeBERTa
@pytest.mark.parametrize("family", FAMILIES)
def test_weights_masks_and_positions_are_the_models_own(family, tmp_path):
    options, scheme, mask = FAMILIES[family]
    model = load(tiny_checkpoint(tmp_path, family, **options))
    trace = run(model, Input(text=TROPHY, max_new_tokens=None if model.architecture == "encoder" else 3))
    expected = eager_weights(stock(tmp_path), trace)
    assert next(iter(expected.values())).max() > 0.3, "the test's weights are too flat to tell anything"
    assert largest_error(trace, expected) < 1e-4
    assert model.has_qkv == (family not in OWN_SCORES)
    assert (positions(trace, PositionsRequest()).scheme, trace.record(None, 0).mask.shape) == (scheme, mask)

    if not model.has_qkv:
        assert "a way of its own" in trace.notes[0]
        with pytest.raises(UnsupportedError, match="finished weights"):
            explain(trace, ExplainRequest())
    # A sweep resumes at a layer; an edit runs the whole model. Both must see the same change.
    input = Input(text=TROPHY, target="it was" if model.architecture == "seq2seq" else None)
    asked = SweepRequest(answer=7, rival=8, position=1)
    swept = sweep(run(model, input), asked)
    edited = Input(**input.model_dump(exclude={"edits"}), edits=[{"type": "silence", "layer": 1, "head": 2}])
    after = sweep(run(model, edited), asked).baseline
    assert float(swept.effects[1, 2]) == pytest.approx(after - swept.baseline, abs=1e-4)


def test_a_tap_that_disagrees_with_the_model_is_not_used(tmp_path, monkeypatch):
    honest = Pass.attend
    monkeypatch.setattr(Pass, "attend", lambda *args, **options: honest(*args, **options | {"softcap": None}))
    model = load(tiny_checkpoint(tmp_path, "Gemma2ForCausalLM", **FAMILIES["Gemma2ForCausalLM"][0]))
    trace = run(model, Input(text=TROPHY))
    assert not model.has_qkv
    assert largest_error(trace, eager_weights(stock(tmp_path), trace)) < 1e-6


def test_a_checkpoints_own_code_is_never_run(tmp_path):
    tiny_checkpoint(tmp_path, "BertForMaskedLM")
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((tmp_path / "config.json").read_text())
    own = {"auto_map": {"AutoConfig": "own.Config", "AutoModelForMaskedLM": "own.Model"}}
    (tmp_path / "config.json").write_text(json.dumps(config | own))
    assert load(tmp_path).has_qkv
    (tmp_path / "config.json").write_text(json.dumps(config | own | {"model_type": "own"}))
    with pytest.raises(UnsupportedError, match="its own code"):
        load(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("lost", "refused"), [("cls.", False), ("bert.encoder.layer.1", True)])
def test_missing_weights_are_never_replaced_by_random_ones(lost, refused, tmp_path):
    file = tiny_checkpoint(tmp_path, "BertForMaskedLM") / "model.safetensors"
    save_file({name: x.clone() for name, x in load_file(file).items() if not name.startswith(lost)}, file)
    if refused:
        with pytest.raises(UnsupportedError, match="lacks some weights"):
            load(tmp_path)
    else:
        assert run(load(tmp_path), Input(text="it was [MASK]")).prediction.text is None


def test_damaged_weights_and_oversized_models_are_refused_with_the_cause(tmp_path):
    file = tiny_checkpoint(tmp_path, "BertForMaskedLM") / "model.safetensors"
    with pytest.raises(UnsupportedError, match="--model-cache"):
        load(tmp_path, max_bytes=1000)
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(UnsupportedError, match="damaged"):
        load(tmp_path)


@pytest.mark.filterwarnings("ignore:Recommended")
def test_a_tokenizer_without_offsets_still_places_its_tokens(tmp_path):
    import sentencepiece

    from headscope.model.text.tokenizer import Tokenizer
    from headscope.model.text.tokens import read

    with (tmp_path / "both.spm").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([TROPHY] * 5),
            model_writer=file,
            vocab_size=30,
            minloglevel=2,
            hard_vocab_limit=False,
        )
    pieces = sentencepiece.SentencePieceProcessor(model_file=file.name)
    vocabulary = {pieces.id_to_piece(id): id for id in range(len(pieces))} | {"<pad>": len(pieces)}
    (tmp_path / "vocab.json").write_text(json.dumps(vocabulary))
    tokenizer = Tokenizer(transformers.MarianTokenizer(file.name, file.name, str(tmp_path / "vocab.json")))
    assert [word.label for word in read(tokenizer.encode(TROPHY)[0]).words] == [*TROPHY.split(), "</s>"]


def test_packed_layers_hold_the_stock_weights():
    if not torch.backends.mkldnn.is_available():
        pytest.skip("this build of torch has no oneDNN")
    network = torch.nn.Sequential(
        torch.nn.Linear(40, 24),
        transformers.activations.GELUActivation(),
        transformers.pytorch_utils.Conv1D(8, 24),
        transformers.activations.NewGELUActivation(),
        torch.nn.Linear(8, 8),
        torch.nn.Tanh(),
        transformers.activations.GELUActivation(),
    ).requires_grad_(False)
    network[2].weight.mul_(100)  # so that the two formulas of GELU differ by more than rounding
    x, weight = torch.randn(2, 5, 40, generator=torch.Generator().manual_seed(0)), network[0].weight
    with onednn.finding_gelus(network) as gelus:
        expected = network(x)
    onednn.accelerate(network, gelus)
    torch.testing.assert_close(network(x), expected)
    assert [type(each).__name__ for each in network] == [
        *["PackedLinear", "Identity"] * 2,
        *["PackedLinear", "Tanh", "GELUActivation"],
    ]
    assert torch.equal(linears.matrix(network[0]), weight)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN")
@pytest.mark.parametrize("avx512", [False, True])
def test_where_onednn_is_level_on_a_long_text_avx512_decides(avx512, monkeypatch):
    monkeypatch.setattr(onednn, "_best_time", lambda _: 1.0)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_f": avx512})
    assert onednn.is_faster.__wrapped__() == avx512


@given(st.integers(1, 9), st.integers(1, 5), st.integers(1, 20), st.booleans(), st.booleans())
def test_a_split_product_and_its_gradient_are_those_of_the_whole(parts, rows, outputs, biased, transposed):
    random = partial(torch.randn, dtype=torch.float64, generator=torch.Generator().manual_seed(rows))
    x, bias = random(2, rows, 7).requires_grad_(), random(outputs) if biased else None
    weight = random(7, outputs).T if transposed else random(outputs, 7)
    found, wanted = linears.split_linear(x, weight, bias, parts), torch.nn.functional.linear(x, weight, bias)
    torch.testing.assert_close(found, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), x) for each in (found, wanted)))


@pytest.mark.parametrize("name", [BERT, GPT2])
def test_a_model_whose_products_are_split_has_its_own_weights(name, monkeypatch):
    monkeypatch.setattr(torch.backends.mkl, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": "AMD"})
    model = adopt(stock(name))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 5)
    with patch.object(linears, "split_linear", wraps=linears.split_linear) as split:
        trace = run(model, Input(text=TROPHY))
    assert split.call_count >= 48
    assert largest_error(trace, eager_weights(stock(name), trace)) < 1e-5


@pytest.mark.parametrize(
    ("family", "options", "schemes"),
    [
        ("SmolLM3ForCausalLM", GROUPED, ["rotary", "rotary", "rotary", "none"]),
        ("Cohere2ForCausalLM", {"num_key_value_heads": 2}, ["rotary", "rotary", "rotary", "none"]),
        ("FalconForCausalLM", {"alibi": True}, ["relative_bias"] * 4),
        ("FalconForCausalLM", {}, ["rotary"] * 4),
    ],
)
def test_positions_are_those_that_each_layer_computes(family, options, schemes, tmp_path):
    model = load(tiny_checkpoint(tmp_path, family, num_hidden_layers=4, **options))
    trace = run(model, Input(text=TROPHY))
    assert [positions(trace, PositionsRequest(layer=layer)).scheme for layer in range(4)] == schemes
    if model.has_qkv:
        assert [explain(trace, ExplainRequest(layer=layer)).rotary for layer in range(4)] == [
            each == "rotary" for each in schemes
        ]


def test_alibis_slopes_are_the_published_ones(tmp_path):
    model = load(tiny_checkpoint(tmp_path, "BloomForCausalLM"))
    found = positions(run(model, Input(text=TROPHY)), PositionsRequest(layer=1, size=3))
    slopes = 2.0 ** (-2 * torch.arange(1, 5))
    torch.testing.assert_close(found.values, slopes[:, None] * torch.tensor([-2, -1, 0]), atol=1e-4, rtol=0)
