"""Adapters, revisions, and the heads that a fine-tune may have."""

import peft
import pytest
import torch
import transformers
from fastapi.testclient import TestClient

import headscope
from headscope.app.server import create_app
from headscope.app.settings import Settings
from headscope.model.errors import InputError, UnknownModelError, UnsupportedError
from headscope.model.loading import download
from headscope.model.text.tags import transcript
from support import DISTILGPT2, TROPHY, caller, tiny_checkpoint

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")
BART = {
    "encoder_ffn_dim": 32,
    "decoder_ffn_dim": 32,
    "decoder_layers": 2,
    "decoder_attention_heads": 4,
    "init_std": 0.3,
}


def adapted(folder, family="AutoModelForCausalLM", task="CAUSAL_LM", **options):
    """A LoRA on the queries of layer 1 alone."""
    base = tiny_checkpoint(folder / "base", "LlamaForCausalLM")
    config = peft.LoraConfig(
        task_type=task, target_modules=["q_proj"], layers_to_transform=[1], init_lora_weights=False
    )
    network = getattr(transformers, family).from_pretrained(base, attn_implementation="eager", **options)
    network = peft.get_peft_model(network, config).eval().requires_grad_(False)
    network.save_pretrained(folder / "lora")
    return base, folder / "lora", network


def ids(trace):
    return torch.tensor([[token.id for token in trace.tokens]])


def test_an_adapter_is_named_alone_or_with_its_model_and_compare_finds_the_heads_that_it_changed(tmp_path):
    base, lora, network = adapted(tmp_path)
    plain = headscope.run(TROPHY, base)
    expected = network(ids(plain), output_attentions=True).attentions[1][0]
    for trace in (headscope.run(TROPHY, lora), headscope.run(TROPHY, base, adapter=lora)):
        torch.testing.assert_close(trace.attention(1, 2), expected[2], atol=1e-5, rtol=0)
    before = torch.stack([plain.attention(1, head) for head in range(4)])
    moved = (expected - before).abs().sum(-1).mean(-1) / 2
    assert moved.min() > 0.01
    torch.testing.assert_close(
        plain.compare(trace).changes, torch.stack([0 * moved, moved]), atol=1e-5, rtol=0
    )
    trace.save(tmp_path / "trace")
    assert headscope.load(tmp_path / "trace").predict(3) == trace.predict(3)

    settings = Settings(models=(str(base), str(lora)), allow="named")
    with TestClient(create_app(settings), base_url="http://localhost") as client:
        api = caller(client)
        found = api("compare", model="base", text=TROPHY, other={"model": "base+lora"})
        assert found["changes"][1] == pytest.approx(moved.tolist(), abs=1e-5)
        for name in (str(lora), "owner/other"):
            assert "does not offer" in api("run", 404, model="base", adapter=name, text=TROPHY)["detail"]


def test_an_adapter_brings_its_classifier_and_one_for_another_model_is_refused(tmp_path):
    _, lora, network = adapted(tmp_path, "AutoModelForSequenceClassification", "SEQ_CLS", num_labels=3)
    trace = headscope.run(TROPHY, lora)
    found = {each.id: each.probability for each in trace.prediction.slots[0].candidates}
    assert found == pytest.approx(
        dict(enumerate(network(ids(trace)).logits[0].softmax(0).tolist())), abs=1e-5
    )
    with pytest.raises(UnsupportedError, match="does not fit"):
        headscope.run(
            TROPHY, tiny_checkpoint(tmp_path / "wide", "LlamaForCausalLM", hidden_size=64), adapter=lora
        )


@pytest.mark.extended
def test_a_revision_is_part_of_the_models_name(api, load):
    load(DISTILGPT2)
    commit = download.cached(DISTILGPT2).name
    assert download.cached(f"{DISTILGPT2}@{commit}") == download.cached(DISTILGPT2)
    assert download.cached(f"{DISTILGPT2}@step1000") is None
    assert api("run", model="distilgpt2", revision=commit, text="Birds")["model"] == f"{DISTILGPT2}@{commit}"
    with pytest.raises(UnknownModelError, match="not a revision"):
        download.cached(f"{DISTILGPT2}@../../other")


def test_a_tagger_has_a_slot_for_each_token_and_names_its_spans(tmp_path):
    labels = dict(enumerate(["O", "B-PER", "I-PER"]))
    folder = tiny_checkpoint(tmp_path, "BertForTokenClassification", id2label=labels)
    trace = headscope.run(TROPHY, folder)
    expected = (
        transformers.AutoModelForTokenClassification.from_pretrained(folder)(ids(trace)).logits[0].softmax(-1)
    )
    tops = [slot.candidates[0] for slot in trace.prediction.slots]
    assert [each.id for each in tops] == expected.argmax(-1).tolist()
    assert [each.probability for each in tops] == pytest.approx(expected.amax(-1).tolist(), abs=1e-5)
    assert "trophy" not in [source.label for source in trace.attribute(position="trophy").sources]
    assert trace.lens(position="trophy").layers[-1].candidates[0].id == tops[2].id
    assert transcript([*"∅TTO∅O␣␣B∅"]) == "TOO B"


def test_a_bart_classifier_reads_a_pair_as_its_own_forward_pass_does(tmp_path):
    folder = tiny_checkpoint(tmp_path, "BartForSequenceClassification", decoder_start_token_id=3, **BART)
    trace = headscope.run("the trophy didn't fit", folder, text_pair="it was too big")
    network = transformers.BartForSequenceClassification.from_pretrained(folder, attn_implementation="eager")
    expected = network.requires_grad_(False)(ids(trace), output_attentions=True)
    torch.testing.assert_close(
        trace.attention(1, 2, kind="cross"), expected.cross_attentions[1][0, 2], atol=1e-5, rtol=0
    )
    top, why = trace.prediction.slots[0].candidates[0], trace.attribute()
    assert top.probability == pytest.approx(float(expected.logits.softmax(-1).max()), abs=1e-5)
    shorter = network(torch.cat([ids(trace)[:, :2], ids(trace)[:, 3:]], 1)).logits.softmax(-1)[0, top.id]
    assert why.sources[1].probability_without == pytest.approx(float(shorter), abs=1e-5)
    assert trace.sweep(0, 1, kind="cross").effects.any()


def test_an_encoder_decoder_made_of_two_models_writes_what_it_does_alone(tmp_path):
    part = tiny_checkpoint(tmp_path, "BertModel")
    network = transformers.EncoderDecoderModel.from_encoder_decoder_pretrained(part, part).eval()
    network.generation_config.update(decoder_start_token_id=2, pad_token_id=0)
    network.save_pretrained(tmp_path)
    trace = headscope.run(TROPHY, tmp_path, max_new_tokens=4)
    expected = network.generate(ids(trace), max_new_tokens=4)[0, 1:].tolist()
    assert [step.chosen.id for step in trace.generation.steps] == expected
    assert trace.sweep(7, 8, kind="cross").effects.any()


def test_a_translator_reads_and_writes_the_languages_that_it_is_told(tmp_path):
    tiny_checkpoint(tmp_path, "MBartForConditionalGeneration", decoder_start_token_id=2, **BART)
    words = ["<s>", "<pad>", "</s>", "<unk>", "▁it", "▁was", "▁a"]
    (tokenizer := transformers.MBart50Tokenizer(vocab=[(word, 0.0) for word in words])).save_pretrained(
        tmp_path
    )
    trace = headscope.run(
        "it was", tmp_path, source_language="de_DE", target_language="fr_XX", max_new_tokens=2
    )
    assert (trace.tokens[0].raw, trace.generation.steps[0].chosen.id) == (
        "de_DE",
        tokenizer.convert_tokens_to_ids("fr_XX"),
    )
    given = headscope.run("it was", tmp_path, target="it", target_language="fr_XX")
    assert [token.raw for token in (given.tokens[0], *given.output_tokens[1:])] == ["en_XX", "fr_XX", "▁it"]
    with pytest.raises(InputError, match=r"not a language.*fr_XX"):
        headscope.run("it", tmp_path, target_language="fr")
