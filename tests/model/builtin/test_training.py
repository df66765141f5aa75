import json
import subprocess
import sys
import threading
from random import Random

import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from headscope.cli import cli
from headscope.model.builtin import files
from headscope.model.builtin.recipe import Recipe
from headscope.model.builtin.shipped import SHIPPED, path_of, shipped
from headscope.model.builtin.tasks import make_task
from headscope.model.builtin.training import Trainer
from headscope.model.builtin.vocabulary import UNKNOWN
from headscope.model.core.inputs import Input
from headscope.model.errors import InputError
from headscope.model.recent import recent_model
from headscope.model.running.run import run

FILE = path_of("tiny-decoder").read_bytes()


def trained(**fields):
    saved = []
    return Trainer(Recipe(**fields)).run(saved.append), saved[-1]


@pytest.mark.parametrize("name", ["reverse", "copy", "sort", "translate", "pronoun", "repeat"])
def test_held_out_combinations_are_never_trained_on(name):
    task, random = make_task(Recipe(task=name)), Random(1)
    seen, unseen = (
        [task.draw(random, held_out) for _ in range(n)] for held_out, n in ((False, 4000), (True, 200))
    )
    held_out = {pair.combination for pair in [*unseen, task.shown]} | {each.text for each in task.examples}
    assert not held_out & {pair.combination for pair in seen}
    assert not any(UNKNOWN in task.vocabulary.ids(pair.source + pair.answer) for pair in seen)
    assert max(len(task.vocabulary.framed(pair.source)) for pair in seen) <= task.longest


def test_the_end_of_a_text_is_held_out():
    task, random = make_task(Recipe(task="text", text="a" * 360 + "b" * 40)), Random(0)
    for held_out, letter in ((False, "a"), (True, "b")):
        assert {task.draw(random, held_out).combination for _ in range(500)} == {letter * 32}


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_answers_fresh_held_out_examples(name):
    """Through the engine's own generation, not the measure used in training."""
    recipe, random, right = SHIPPED[name].recipe, Random(7), 0
    assert files.read_card(path_of(name).read_bytes()).recipe == recipe
    task = make_task(recipe)
    for pair in (task.draw(random, True) for _ in range(100)):
        new = len(pair.answer) if name == "tiny-decoder" else None
        trace = run(shipped(name), Input(text=" ".join(pair.source), max_new_tokens=new))
        right += (trace.generation.text if new else trace.prediction.text).split() == pair.answer
    assert right >= 98


@pytest.mark.extended
def test_the_command_reproduces_a_shipped_model(tmp_path):
    result = CliRunner().invoke(
        cli, ["train", "tiny-decoder", "--output", str(out := tmp_path / "a.safetensors")]
    )
    assert "held-out accuracy" in result.output
    # Another processor may round differently, so this asks for the same behaviour and not the same bytes.
    assert files.read_card(out.read_bytes()).accuracy >= 0.98
    trace = run(recent_model(out), Input(text="fox moon salt king fox moon"))
    assert trace.prediction.text == "salt"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tiny-bert"], "Choose from tiny-encoder"),
        (["copy", "depth=3"], "is not a setting"),
        (["copy", "layers=99"], "“layers” must be at most 8"),
        (["text", "--text", "absent.txt"], "absent.txt"),
        (["copy", "--output", "absent/model.safetensors"], "no such file or directory"),
    ],
)
def test_the_command_explains_a_mistake(arguments, message):
    result = CliRunner().invoke(cli, ["train", *arguments])
    assert result.exit_code == 1
    assert message in result.output


def test_a_seed_decides_every_byte():
    first, again, other = (trained(steps=3, length=3, seed=seed)[1] for seed in (1, 1, 2))
    assert first == again
    assert not torch.equal(*(safetensors.torch.load(file)["unembed.weight"] for file in (first, other)))


def test_training_takes_one_core_and_leaves_other_threads_theirs():
    usual, counts = torch.get_num_threads(), []

    def count(_file):
        other = threading.Thread(target=lambda: counts.append((own, torch.get_num_threads())))
        own = torch.get_num_threads()
        other.start()
        other.join()

    Trainer(Recipe(steps=1, length=2)).run(count)
    assert counts == [(1, usual)] * 2
    assert torch.get_num_threads() == usual


def test_a_diverging_run_says_so_and_keeps_only_sound_frames():
    result, file = trained(learning_rate=10, norm="off", layers=3)
    assert result.finish == "diverged"
    assert "Lower the learning rate" in result.note
    assert files.load(file).name == result.model


def test_a_run_that_is_out_of_time_ends_with_what_it_has():
    result = Trainer(Recipe(steps=5000)).run(len, max_seconds=0.2)
    assert result.finish == "stopped"
    assert f"Stopped at step {result.frames[-1].step}," in result.note


def resaved(change, weights=None):
    header = {"format": 1, "card": files.read_card(FILE).model_dump()}
    change(header)
    return safetensors.torch.save(
        safetensors.torch.load(FILE) | (weights or {}), {"headscope": json.dumps(header)}
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"", "not a model saved by Headscope"),
        (lambda: FILE[:-100], "damaged"),
        (lambda: FILE + bytes(5_000_000), "larger than 5 MB"),
        (lambda: safetensors.torch.save({"a": torch.ones(1)}), "not a model saved by Headscope"),
        (lambda: resaved(lambda header: header.update(format=2)), "format 2"),
        (lambda: resaved(lambda header: header["card"]["recipe"].update(width=10**6)), "not a model"),
        (lambda: resaved(lambda header: header["card"]["recipe"].update(width=64)), "damaged"),
        (lambda: resaved(lambda header: header["card"]["recipe"].update(task="pronoun")), "damaged"),
        (lambda: resaved(lambda header: header["card"].update(words=["\ud800"])), "not a model"),
        (lambda: resaved(len, {"unembed.bias": torch.full((28,), torch.nan)}), "not finite"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(make, message):
    with pytest.raises(InputError, match=message):
        files.load(make())


@given(st.integers(0, 2000), st.integers(0, 255))
def test_a_changed_byte_is_refused_or_harmless(at, byte):
    try:
        model = files.load(FILE[:at] + bytes([byte]) + FILE[at + 1 :])
    except InputError:
        return
    assert run(model, Input(text="fox moon")).attention(0, 0).shape == (3, 3)


@pytest.mark.extended
def test_built_in_models_do_not_need_transformers():
    script = (
        "import sys, headscope.app.server; from headscope.model.recent import recent_model;"
        "recent_model('tiny-rnn'); sys.exit('transformers' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_text_file_trains_the_same_model_however_it_was_saved(tmp_path):
    text = "Un café, s'il vous plaît.\n" * 20
    results = {}
    for encoding, newline in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("cp1252", "\n")):
        (file := tmp_path / "text.txt").write_text(text, encoding, newline=newline)
        arguments = ["train", "text", "steps=1", "--text", str(file), "-o", str(tmp_path / encoding)]
        results[encoding] = CliRunner().invoke(cli, arguments)
    assert (tmp_path / "utf-8").read_bytes() == (tmp_path / "utf-8-sig").read_bytes()
    assert "is not UTF-8" in results["cp1252"].stderr
