import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from references import all_weights

from headscope.model.core.inputs import Input
from headscope.model.loading.load import load
from headscope.model.progress import listening
from headscope.model.running import resuming
from headscope.model.running.run import run
from support import DISTILGPT2, TROPHY, tiny_checkpoint

LAYERS = st.sampled_from([None, 0, 1, 2, 3, 3, 4])
EDITS = st.lists(
    st.one_of(
        st.fixed_dictionaries({"type": st.just("silence"), "layer": LAYERS, "head": st.integers(0, 3)}),
        st.fixed_dictionaries(
            {"type": st.just("mask"), "layer": LAYERS, "shape": st.just("window"), "size": st.just(2)}
        ),
        st.just({"type": "positions_off"}),
    ),
    max_size=2,
)


@pytest.fixture(scope="module", params=["GPT2LMHeadModel", "BertForMaskedLM"])
def model(request, tmp_path_factory):
    return load(tiny_checkpoint(tmp_path_factory.mktemp("model"), request.param, num_hidden_layers=5))


def layers_run(work):
    reports = []
    with listening(reports.append):
        result = work()
    return result, [each.done for each in reports if each.stage == "Running the model"]


@given(EDITS, EDITS)
def test_an_edited_run_from_an_earlier_one_is_the_fresh_run(model, before, after):
    earlier, input = run(model, Input(text=TROPHY, edits=before)), Input(text=TROPHY, edits=after)
    found, expected = run(model, input, earlier), run(model, input)
    torch.testing.assert_close(all_weights(found), all_weights(expected))
    for part in ("hidden", "lengths", "streams"):
        torch.testing.assert_close(getattr(found, part), getattr(expected, part))


def test_it_runs_only_the_layers_from_the_edit_or_from_the_last_input_that_was_kept(model, monkeypatch):
    edited = Input(text=TROPHY, edits=[{"type": "silence", "layer": 4}])
    earlier, other = run(model, Input(text=TROPHY)), run(model, Input(text="it was too big"))
    assert layers_run(lambda: run(model, edited, earlier))[1] == [4]
    assert layers_run(lambda: run(model, edited, other))[1] == [0, 1, 2, 3, 4]
    monkeypatch.setattr(resuming, "STREAM_BYTES", earlier.streams[1].nbytes)
    sparse = run(model, Input(text=TROPHY))
    assert layers_run(lambda: run(model, edited, sparse))[1] == [3, 4]


def test_a_text_that_was_typed_word_by_word_is_edited_from_its_layer_too(model):
    typed, words = None, TROPHY.split()
    for count in range(1, len(words) + 1):
        typed = run(model, Input(text=" ".join(words[:count])), typed)
    torch.testing.assert_close(typed.streams, run(model, Input(text=TROPHY)).streams)
    edited = Input(text=TROPHY, edits=[{"type": "silence", "layer": 3}])
    found, layers = layers_run(lambda: run(model, edited, typed))
    assert layers == [3, 4]
    torch.testing.assert_close(all_weights(found), all_weights(run(model, edited)))


@pytest.mark.extended
def test_the_server_starts_an_edit_from_the_trace_in_its_cache(api, client):
    asked = {"model": DISTILGPT2, "text": "An edit starts at its own layer"}
    edited = asked | {"edits": [{"type": "silence", "layer": 4}]}
    api("run", **asked)
    api("run", **edited)
    first, second = (client.app.state.engine.traces.get(Input(**each).identity) for each in (asked, edited))
    assert [a is b for a, b in zip(first.layers(), second.layers(), strict=True)] == [True] * 4 + [False] * 2
