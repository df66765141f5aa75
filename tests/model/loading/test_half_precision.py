import pytest
import torch
import transformers
from references import all_weights

from headscope.model.analysis.session import Session
from headscope.model.attribution.attribute import AttributeRequest, attribute
from headscope.model.core.inputs import Input
from headscope.model.errors import UnsupportedError
from headscope.model.loading.load import load
from headscope.model.residual.contributions import ContributionsRequest, contributions
from headscope.model.running.run import run
from support import TROPHY, tiny_checkpoint

GROUPED = {"num_key_value_heads": 2, "head_dim": 16}


@pytest.mark.parametrize(
    ("family", "options", "dtype"),
    [
        (
            "Gemma2ForCausalLM",
            GROUPED | {"hidden_size": 48},
            torch.bfloat16,
        ),  # its embeddings' scale would round
        ("MixtralForCausalLM", GROUPED | {"num_local_experts": 4}, torch.bfloat16),
        ("GPT2LMHeadModel", {}, torch.float16),
    ],
)
def test_weights_stay_in_16_bits_when_memory_is_short_and_give_the_float32_numbers(
    family, options, dtype, tmp_path
):
    tiny_checkpoint(tmp_path, family, **options)
    getattr(transformers, family).from_pretrained(tmp_path, dtype=dtype).save_pretrained(tmp_path)
    full = load(tmp_path)
    half = load(tmp_path, max_bytes=int(0.6 * full.nbytes))
    assert (full.nbytes, half.has_qkv) == (4 * full.parameters, True)
    assert half.nbytes < 0.52 * full.nbytes
    found, expected = (run(model, Input(text=TROPHY, max_new_tokens=3)) for model in (half, full))
    assert found.source.ids == expected.source.ids
    torch.testing.assert_close(all_weights(found), all_weights(expected), atol=1e-5, rtol=0)
    with torch.no_grad():
        scores = [
            attribute(each, AttributeRequest(answer=7, deletions=0), Session(each)).scores
            for each in (found, expected)
        ]
        parts = [contributions(each, ContributionsRequest()).heads for each in (found, expected)]
    torch.testing.assert_close(*scores, atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(*parts, atol=1e-4, rtol=1e-3)


def test_a_float32_checkpoint_is_never_rounded_to_fit(tmp_path):
    size = load(tiny_checkpoint(tmp_path, "GPT2LMHeadModel")).nbytes
    assert load(tmp_path, max_bytes=size + 1).nbytes == size
    with pytest.raises(UnsupportedError, match="needs"):
        load(tmp_path, max_bytes=int(0.6 * size))
