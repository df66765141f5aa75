import io
import json
import wave

import av
import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from pillow_heif import register_heif_opener
from references import stock

import headscope
from headscope.model.loading import download
from support import ROOT

pytestmark = pytest.mark.extended

VIT, DINO, WHISPER = "google/vit-base-patch16-224", "facebook/dinov2-small", "openai/whisper-tiny"
CAT, SPEECH = ROOT / "static/samples/cat.jpg", ROOT / "static/samples/speech.mp3"
register_heif_opener()


@pytest.fixture
def upload(client):
    return lambda data: client.post("/api/v1/media", content=data).json()["media"]


def picture(image, format, **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def clip(samples, format="wav", codec="pcm_s16le", rate=44100):
    """`samples` is mono; the file is stereo."""
    with av.open(file := io.BytesIO(), "w", format) as container:
        options = (
            {"reservoir": "0"} if codec == "libmp3lame" else {}
        )  # with it, PyAV's LAME cannot be flushed
        stream = container.add_stream(codec, rate=rate, layout="stereo", options=options)
        frame = av.AudioFrame.from_ndarray(np.stack([samples, samples]).astype("float32"), "fltp", "stereo")
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode()])
    return file.getvalue()


@pytest.mark.parametrize("model", [VIT, DINO])
def test_a_vision_models_weights_are_its_own(api, model):
    input = {"model": model, "media": "cat"}
    weights = api("attention", **input, layer=11, head=3)["weights"]
    with Image.open(CAT) as cat:
        pixels = transformers.AutoImageProcessor.from_pretrained(download.cached(model))(
            cat, return_tensors="pt"
        )
    np.testing.assert_allclose(
        weights, stock(model)(**pixels, output_attentions=True).attentions[11][0, 3], atol=1e-4
    )
    np.testing.assert_allclose(
        np.sum(api("attention", **input, layer=11, rollout=True, rows=[0, 1])["weights"]), 1, atol=1e-4
    )
    side = api("seen", **input)["grid"][1]
    alike = np.reshape(
        api("positions", **input, size=1, query=1 + 5 * side + 5)["similarity"][1:], (side, side)
    )
    assert min(alike[5, 6], alike[6, 5]) > max(alike[11, 11], alike[0, 12])


def test_vit_names_the_cat_and_its_heads_can_be_silenced(api):
    trace = headscope.run(model=VIT, media=CAT)
    assert trace.prediction.text == api("run", model=VIT, media="cat")["prediction"]["text"] == "Egyptian cat"
    assert trace.edit({"type": "silence"}).prediction.text != "Egyptian cat"


def test_the_picture_shown_is_the_upright_one_that_the_model_saw(api, upload):
    wide = Image.new("RGB", (640, 320), "blue")
    wide.paste("red", (0, 0, 320, 320))
    exif = Image.Exif()
    exif[0x0112] = 6  # a quarter turn clockwise, which brings the left half to the top
    pixels = np.array(api("seen", model=VIT, media=upload(picture(wide, "JPEG", exif=exif)))["pixels"])
    np.testing.assert_allclose(pixels[[20, 200], [200, 20]], [[255, 0, 0], [0, 0, 255]], atol=4)


@pytest.mark.parametrize(
    ("mode", "colour", "format", "seen"),
    [
        ("L", 90, "PNG", 90),
        ("I;16", 90 * 256, "PNG", 90),
        ("RGBA", (0, 0, 0, 0), "PNG", 255),
        ("CMYK", (0, 0, 0, 165), "JPEG", 90),
        ("RGB", (90, 90, 90), "WEBP", 90),
        ("RGB", (90, 90, 90), "HEIF", 90),
    ],
)
def test_what_phones_and_editors_produce_is_read(api, upload, mode, colour, format, seen):
    media = upload(picture(Image.new(mode, (64, 64), colour), format))
    np.testing.assert_allclose(api("seen", model=DINO, media=media)["pixels"], seen, atol=3)


def test_whisper_transcribes_and_its_weights_are_its_own(api):
    input = {"model": WHISPER, "media": "speech"}
    run, seen = api("run", **input), api("seen", **input)
    assert run["prediction"]["text"] == "The trophy didn't fit in the suitcase because it was too big."
    extractor = transformers.AutoFeatureExtractor.from_pretrained(download.cached(WHISPER))
    features = extractor(np.float32(seen["samples"]) / 32768, sampling_rate=16000, return_tensors="pt")
    rows = torch.tensor([[row["id"] for row in run["output_tokens"]]])
    expected = stock(WHISPER)(**features, decoder_input_ids=rows, output_attentions=True)
    np.testing.assert_allclose(
        api("attention", **input, kind="cross", layer=3, head=2)["weights"],
        expected.cross_attentions[3][0, 2],
        atol=1e-4,
    )
    np.testing.assert_allclose(
        api("attention", **input, layer=3, rows=[40, 50])["weights"],
        expected.encoder_attentions[3][0, 0, 40:50],
        atol=1e-4,
    )
    assert api("positions", **input, size=2)["scheme"] == "sinusoidal"


@pytest.mark.parametrize(
    ("format", "codec", "rate"),
    [
        ("wav", "pcm_s16le", 44100),
        ("mp3", "libmp3lame", 44100),
        ("ipod", "aac", 44100),
        ("webm", "libopus", 48000),
    ],
)
def test_three_seconds_of_stereo_are_three_seconds(api, upload, format, codec, rate):
    input = {
        "model": WHISPER,
        "media": upload(clip(0.3 * np.sin(np.arange(3 * rate) / 20), format, codec, rate)),
        "max_new_tokens": 4,
    }
    seen = api("seen", **input)
    assert seen["frames"] * seen["frame_seconds"] == pytest.approx(3, abs=0.07)
    heard = api("attention", **input, kind="cross", hide=["special"])
    assert (len(heard["keys"]), heard["keys"][50]["label"]) == (seen["frames"], "1.00s")
    assert 0 < heard["hidden_share"] < 1


def test_a_long_clip_is_never_cut_silently(api, upload):
    input = {"model": WHISPER, "media": upload(clip(np.zeros(35 * 8000), rate=8000)), "max_new_tokens": 4}
    assert api("run", 422, **input)["code"] == "too_long"
    assert "first 30 s" in api("run", **input, truncate=True)["notes"][0]


def test_bad_media_names_its_cause(api, client, upload, tmp_path):
    (tmp_path / "own.wav").write_bytes(clip(np.zeros(44100)))
    playlist = f"ffconcat version 1.0\nfile '{tmp_path}/own.wav'\n".encode()
    for model, data, cause in (
        (VIT, CAT.read_bytes()[:3000], "not a whole picture"),
        (VIT, picture(Image.new("1", (9000, 9000)), "PNG"), "megapixels"),
        (VIT, picture(Image.new("L", (3000, 2)), "PNG"), "Crop it"),
        (WHISPER, CAT.read_bytes(), "not a sound clip"),
        (WHISPER, playlist, "not a sound clip"),
        ("gpt2", SPEECH.read_bytes(), "reads text"),
    ):
        assert cause in api("run", 422, model=model, media=upload(data))["detail"]
    assert "reads a picture" in api("run", 422, model=VIT, text="a cat")["detail"]
    assert api("run", 404, model=VIT, media="http://localhost/cat.jpg")["code"] == "unknown_media"
    assert client.post("/api/v1/media", content=bytes(32_000_001)).status_code == 413


def test_words_are_timed_where_they_were_said(api, upload):
    known = json.loads((ROOT / "tests/stored/timed.json").read_text())["words"]
    input = {"model": WHISPER, "media": upload((ROOT / "tests/stored/timed.mp3").read_bytes())}
    timed = api("times", **input)["words"]
    assert sum(word["label"] == label for word, (label, *_) in zip(timed, known, strict=True)) >= 16
    np.testing.assert_allclose(
        [[word["start"], word["end"]] for word in timed], [times for _, *times in known], atol=0.25
    )
    map = api("attention", **input, kind="cross", combine="alignment", level="word", cols=[0, 500])
    config = transformers.GenerationConfig.from_pretrained(download.cached(WHISPER))
    assert map["heads"] == config.alignment_heads
    peaks = np.argmax(map["weights"], 1)[[word["row"] for word in timed]] * 0.02
    assert sum(start <= peak <= end for peak, (_, start, end) in zip(peaks, known, strict=True)) >= 16


def test_the_language_is_detected_as_the_checkpoint_does_even_in_silence(api, upload):
    file = io.BytesIO()
    with wave.open(file, "wb") as clip:
        clip.setparams((1, 2, 16000, 0, "NONE", ""))
        clip.writeframes(bytes(64000))
    run = api("run", model=WHISPER, media=upload(file.getvalue()))
    extractor = transformers.AutoFeatureExtractor.from_pretrained(download.cached(WHISPER))
    features = extractor(np.zeros(32000), sampling_rate=16000, return_tensors="pt").input_features
    assert run["generation"]["steps"][0]["alternatives"][0]["label"] in ("<|nocaptions|>", "<|nospeech|>")
    assert run["output_tokens"][1]["id"] == int(stock(WHISPER).detect_language(features))


def test_a_target_gives_the_same_rows_as_when_it_is_written(api):
    written = api("run", model=WHISPER, media="speech")
    given = api("run", model=WHISPER, media="speech", target=written["prediction"]["text"])
    assert given["output_tokens"] == written["output_tokens"]
