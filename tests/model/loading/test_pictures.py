"""Where each token lies on a picture, tested by changing the picture there."""

import io

import pytest
import torch
from conformance import checkpoints, tiny
from fastapi.testclient import TestClient
from PIL import Image
from references import all_weights, stock

import headscope
from headscope.app.server import create_app
from headscope.app.settings import Settings
from headscope.model.core.inputs import Input
from headscope.model.core.media import Media
from headscope.model.core.seen import grid_boxes
from headscope.model.errors import InputError
from headscope.model.loading import download
from headscope.model.running.run import run
from support import ROOT, SMOLVLM, caller

pytestmark = pytest.mark.filterwarnings("ignore")
PICTURE = Image.fromarray(tiny.PICTURE).resize((200, 120))


def png(image):
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def marked(box):
    """The picture with the middle of a box inverted."""
    left, top, right, bottom = (box * torch.tensor(PICTURE.size * 2)).tolist()
    x, y = (right - left) / 3, (bottom - top) / 3
    middle, image = tuple(map(round, (left + x, top + y, right - x, bottom - y))), PICTURE.copy()
    image.paste(image.crop(middle).point(lambda value: 255 - value), middle)
    return png(image)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def saved(model_type):
        if not (folder := tmp_path_factory.getbasetemp() / f"picture-{model_type}").exists():
            checkpoints.saved(model_type, folder)
        return folder

    return saved


@pytest.mark.parametrize(
    ("model_type", "tiles"),
    [("llava", False), ("qwen2_vl", False), ("gemma3", False), ("idefics3", False), ("idefics3", True)],
)
def test_a_picture_token_changes_most_when_its_box_is_changed(model_type, tiles, saved):
    folder = saved(model_type)
    if tiles:
        processor = checkpoints.transformers.AutoProcessor.from_pretrained(folder)
        processor.image_processor.size = {"longest_edge": 2 * tiny.SIDE}
        processor.save_pretrained(folder)

    def run(media):
        return headscope.run("the red door", folder, media=media, tiles=tiles)

    def embedded(trace):  # with the tower's attention off, so that nothing mixes the patches
        quiet = trace.edit({"type": "silence", "kind": "encoder"}) if "encoder" in trace.kinds else trace
        return quiet.activations(point="embedding").values

    trace = run(png(PICTURE))
    boxes, before = trace.seen().text_boxes, embedded(trace)
    own = [token.index for token in trace.tokens if token.label.startswith("r") and token.origin == "picture"]
    assert own
    assert tiles == any(token.label == "R0C0" for token in trace.tokens)
    for index in (own[0], own[len(own) // 2], own[-1]):
        change = (embedded(run(marked(boxes[index]))) - before).norm(dim=-1)
        assert own[int(change[own].argmax())] == index
    covered = (boxes[own, 2:] - boxes[own, :2]).prod(1).sum()
    assert float(covered) == pytest.approx(
        0.6 if model_type == "llava" else 1, abs=0.03
    )  # LLaVA crops to a square
    assert (model_type == "llava") == any("only the middle" in note for note in trace.notes)


@pytest.mark.parametrize(
    ("model_type", "ends"),
    [
        ("deit", ["[CLS]", "[DIST]", "r3c3"]),
        ("yolos", ["[CLS]", "r0c0", "[DET99]"]),
        ("vit_mae", ["[CLS]", "r0c0", "r3c3"]),
        ("qwen2_vl", ["r0c0", "r0c1", "r7c11"]),
    ],
)
def test_a_patch_changes_most_when_its_box_is_changed(model_type, ends, saved):
    def run(media):
        return headscope.run("the door" * (model_type == "qwen2_vl"), saved(model_type), media=media)

    trace = run(png(PICTURE))
    labels, boxes = [token.label for token in trace.map(0, kind="encoder").keys], trace.seen().boxes
    assert [*labels[:2], labels[-1]] == ends
    if model_type != "deit":  # which crops, so that its boxes are shares of the crop
        index = labels.index("r1c2")
        before, after = (
            each.activations(point="embedding", kind="encoder").values
            for each in (trace, run(marked(boxes[index])))
        )
        assert int((after - before).norm(dim=-1).argmax()) == index


def test_a_shifted_window_holds_the_patches_that_swin_rolls_together(saved):
    trace = headscope.run(model=saved("swin"), media=png(PICTURE))
    plain, shifted, merged = (trace.attention(layer)[2 * 16 + 2].view(16, 16) > 1e-20 for layer in (0, 1, 2))
    for found, (first, stop) in ((plain, (0, 4)), (shifted, (2, 6)), (merged, (0, 8))):
        expected = torch.zeros(16, 16, dtype=torch.bool)
        expected[first:stop, first:stop] = True
        assert torch.equal(found, expected)
    torch.testing.assert_close(trace.attention(3, 3).sum(1), torch.ones(256))
    with pytest.raises(InputError, match="no head 3"):
        trace.attention(0, 3)


def test_covering_a_patch_is_what_the_model_gives_for_the_covered_picture(saved, tmp_path):
    trace = headscope.run("the red door", saved("llava"), media=png(PICTURE), max_new_tokens=2)
    source = trace.attribute().sources[5]
    covered = PICTURE.copy()
    covered.paste(
        (128, 128, 128), tuple(round(x * side) for x, side in zip(source.box, PICTURE.size * 2, strict=True))
    )
    written = tuple(step.chosen.id for step in trace.generation.steps)
    again = headscope.run("the red door", saved("llava"), media=png(covered), output_ids=written)
    expected = again.attribute(deletions=0).probability
    assert expected != pytest.approx(trace.attribute(deletions=0).probability, rel=1e-3)
    trace.save(tmp_path / "trace")
    for each in (trace, headscope.load(tmp_path / "trace")):
        assert each.without(sources=[5]).probability == pytest.approx(expected, rel=1e-3)


def test_a_text_after_a_picture_does_not_count_on_from_its_positions(saved):
    def written():
        return [
            step.alternatives
            for step in headscope.run("the door", saved("qwen2_vl"), max_new_tokens=3).generation.steps
        ]

    before = written()
    headscope.run("the red door", saved("qwen2_vl"), media=png(PICTURE), max_new_tokens=2)
    assert written() == before
    with pytest.raises(InputError, match="stands for a picture"):
        headscope.run("the <image>", saved("qwen2_vl"), media=png(PICTURE))


def test_the_server_sees_a_picture_once_for_two_questions_and_never_mistakes_it_for_another(saved):
    with TestClient(
        create_app(Settings(models=(str(saved("llava")),))), base_url="http://localhost"
    ) as client:

        def ask(text, image):
            media = client.post("/api/v1/media", content=png(image)).json()["media"]
            input = Input(model="picture-llava", text=text, media=media)
            found = caller(client)("attention", **input.model_dump(), layer=1)["weights"]
            expected = headscope.run(text, saved("llava"), media=png(image)).attention(1)
            torch.testing.assert_close(torch.tensor(found), expected)
            return client.app.state.engine.traces.get(input.identity).layers("encoder")[0]

        tower = ask("the red door", PICTURE)
        assert ask("the door was open", PICTURE) is tower
        assert ask("the red door", PICTURE.rotate(180)) is not tower


@pytest.mark.extended
def test_smolvlm_reads_a_photograph_as_it_does_by_itself(load):
    file = Media.of((ROOT / "static/samples/cat.jpg").read_bytes())
    trace = run(
        load(SMOLVLM), Input(text="What animal is this?", media="cat", max_new_tokens=1).holding(file)
    )
    processor = checkpoints.transformers.AutoProcessor.from_pretrained(download.cached(SMOLVLM))
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": trace.input.text}]}
    prompt = processor.apply_chat_template([turn], add_generation_prompt=True)
    inputs = processor(images=file.picture(), text=prompt, do_image_splitting=False, return_tensors="pt")
    assert (trace.source.ids[:-1], trace.generation.text) == (inputs["input_ids"][0].tolist(), " Cat")
    network = stock(SMOLVLM)
    # The tower runs first and alone, or it would keep all its weights too.
    seen = {"image": network.model.get_image_features(inputs["pixel_values"], inputs["pixel_attention_mask"])}
    expected = network(inputs["input_ids"], mm_encoder_outputs=seen, output_attentions=True).attentions
    torch.testing.assert_close(all_weights(trace)[..., :-1, :-1], torch.cat(expected), atol=1e-4, rtol=0)
    own = trace.seen.text_boxes.any(1)
    torch.testing.assert_close(trace.seen.text_boxes[own], grid_boxes(8, 8), atol=1 / 255, rtol=0)
