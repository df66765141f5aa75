import pickle

import pytest
import torch

import headscope
from support import BERT, DISTILGPT2, ROOT, T5, TROPHY, tiny_checkpoint

EDITS = [
    {"type": "silence", "layer": 0, "head": 0, "method": "mean"},
    {"type": "block", "query": [2], "key": [1]},
]
RUNS = {
    "encoder": {"model": BERT, "text": "It is [MASK].", "edits": EDITS},
    "decoder": {"model": DISTILGPT2, "text": TROPHY, "max_new_tokens": 3},
    "seq2seq": {"model": T5, "text": TROPHY, "edits": EDITS},
    "additive": {"model": "tiny-rnn", "text": "the red door is open"},
    "picture": {"model": "facebook/dinov2-small", "media": ROOT / "static/samples/cat.jpg"},
}


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.extended
def test_a_trace_comes_back_whole_from_a_file_and_a_pickle(name, tmp_path):
    trace = headscope.run(**RUNS[name])
    trace.save(tmp_path / "a.safetensors")
    kind, silence = list(trace.kinds)[-1], {"type": "silence", "layer": 0}
    for copy in (headscope.load(tmp_path / "a.safetensors"), pickle.loads(pickle.dumps(trace))):
        assert (copy.run(), copy.input) == (trace.run(), trace.input)
        for view in ({}, {"level": "word", "weighting": "value"}):
            assert torch.equal(copy.attention(0, kind=kind, **view), trace.attention(0, kind=kind, **view))
        assert torch.equal(copy.explain(0, 0, 1).projection.output, trace.explain(0, 0, 1).projection.output)
        assert torch.equal(
            copy.edit(silence).attention(0, kind=kind), trace.edit(silence).attention(0, kind=kind)
        )


def test_format_1_opens():
    trace = headscope.load(ROOT / "tests/stored/trace-1.safetensors")
    again = headscope.run(trace.input.text, "tiny-seq2seq", edits=trace.input.edits)
    assert trace.run().model_dump(exclude={"generation"}) == again.run().model_dump(exclude={"generation"})
    torch.testing.assert_close(trace.attention(0, 1, kind="cross"), again.attention(0, 1, kind="cross"))


def test_a_trace_never_takes_up_other_weights(tmp_path):
    old = headscope.run(TROPHY, tiny_checkpoint(tmp_path, "BertForMaskedLM"))
    stored = pickle.dumps(old)
    new = headscope.run(TROPHY, tiny_checkpoint(tmp_path, "BertForMaskedLM", initializer_range=0.5))
    assert not torch.allclose(old.attention(1, 1), new.attention(1, 1), atol=0.01)
    assert torch.equal(pickle.loads(stored).attention(1, 1), old.attention(1, 1))
    with pytest.raises(headscope.HeadscopeError, match="no longer in"):
        pickle.loads(stored).attention(1, 1, weighting="value")


@pytest.mark.parametrize("file", ["static/samples/cat.jpg", "model/builtin/weights/tiny-rnn.safetensors"])
def test_another_file_is_refused(file):
    with pytest.raises(headscope.HeadscopeError, match="not a whole Trace"):
        headscope.load(ROOT / file)
