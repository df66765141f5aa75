from dataclasses import replace

import pytest
import torch
from references import all_weights

from headscope.model.core.inputs import Input
from headscope.model.errors import InputError
from headscope.model.running.batching import can_share_a_batch, run_together
from headscope.model.running.predict import prediction_of
from headscope.model.running.run import run
from support import BERT, DISTILGPT2, PYTHIA, SENTIMENT, SMOL

TEXTS = [
    "Birds sing.",
    "Dogs bark.",
    "A [MASK] sings.",
    "The [MASK] barks.",
    "[MASK] cat sings.",
    "Fish swim.",
    "",
]


@pytest.mark.parametrize("name", [BERT, SENTIMENT, DISTILGPT2, SMOL])
@pytest.mark.extended
def test_texts_run_together_are_as_if_alone_and_a_bad_one_fails_alone(name, load):
    model = load(name)
    *traces, failure = run_together(model, [Input(text=text) for text in TEXTS])
    assert isinstance(failure, InputError)
    for text, trace in zip(TEXTS, traces, strict=False):
        alone = run(model, Input(text=text))
        torch.testing.assert_close(all_weights(trace), all_weights(alone), atol=2e-5, rtol=0)
        assert (trace.source, prediction_of(trace).text, trace.nbytes, trace.notes) == (
            alone.source,
            prediction_of(alone).text,
            replace(alone, streams={}).nbytes,  # a text from a batch keeps no inputs of blocks
            alone.notes,
        )


@pytest.mark.extended
def test_only_plain_short_texts_share_a_batch(load):
    inputs = [
        Input(text="a"),
        Input(text="a", max_new_tokens=1),
        Input(text="a", edits=[{"type": "silence"}]),
        Input(text="a" * 300),
    ]
    assert [can_share_a_batch(load(PYTHIA), each) for each in inputs] == [True, False, False, False]
