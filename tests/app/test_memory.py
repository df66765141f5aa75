"""One setting bounds the whole server."""

import asyncio
import io
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
import transformers
from fastapi.testclient import TestClient
from PIL import Image

from headscope.app.http.admission import count_values
from headscope.app.http.errors import BusyError
from headscope.app.server import create_app
from headscope.app.settings import Settings
from headscope.app.stores import uploads
from headscope.app.stores.uploads import Uploads
from headscope.model.core.media import Media
from headscope.model.loading.load import loading_bytes
from support import serving, tiny_checkpoint

GIB = 1 << 30


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Its heads are wide and its stream is narrow, so a Trace of 128 tokens is 48 MiB and takes little work."""
    sizes = {"num_hidden_layers": 8, "num_attention_heads": 16, "head_dim": 256, "hidden_size": 16}
    folder = tmp_path_factory.mktemp("models") / "wide"
    return str(tiny_checkpoint(folder, "LlamaForCausalLM", **sizes, initializer_range=0.02))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.extended
def test_sixty_long_texts_at_once_are_answered_in_bounded_memory_and_a_short_one_goes_first(wide):
    def resident(name):
        return int(Path(f"/proc/{server.process.pid}/status").read_text().split(name)[1].split()[0]) << 10

    def ask(text):
        body = {"model": "wide", "text": text, "size": 8}
        status = client.post(f"{server.url}/api/v1/attention", json=body).status_code
        answered.append(text)
        return status

    answered = []
    with (
        serving("--model", wide, "--memory", "2GiB") as server,
        httpx.Client(timeout=300) as client,
        ThreadPoolExecutor(60) as pool,
    ):
        ask("Warm up")
        before = resident("VmRSS:")
        long = [pool.submit(ask, f"{number:03} " + "it " * 125) for number in range(60)]
        while len(answered) < 3:
            time.sleep(0.01)
        waited_for = len(answered)
        assert ask("A short one") == 200
        assert answered.index("A short one") - waited_for < 4
        assert [each.result() for each in long] == [200] * 60
        # Sixty Traces take 2.8 GiB, and the Trace cache alone would keep 2 GiB of them.
        assert resident("VmHWM:") - before < 1.25 * GIB
        assert resident("VmHWM:") < 2 * GIB


def test_what_could_never_fit_is_refused_before_it_runs_with_the_way_out(wide):
    app = create_app(Settings(models=[wide], memory="2GiB"))
    with TestClient(app, base_url="http://localhost") as small:
        for path, words in (("run", 2000), ("attribute", 600)):
            response = small.post(f"/api/v1/{path}", json={"model": "wide", "text": "it " * words})
            assert (response.status_code, "a larger --memory" in response.json()["detail"]) == (422, True)
        assert app.state.engine.traces.nbytes == 0
        assert small.post("/api/v1/run", json={"model": "wide", "text": "it " * 600}).status_code == 200


def test_a_picture_is_counted_as_decoded_and_not_as_sent(tmp_path):
    from transformers import ViTImageProcessorPil

    folder = tiny_checkpoint(tmp_path / "vit", "ViTForImageClassification", patch_size=112)
    ViTImageProcessorPil().save_pretrained(folder)
    with TestClient(
        create_app(Settings(models=[str(folder)], memory="2GiB")), base_url="http://localhost"
    ) as small:
        for side, status in ((500, 200), (8000, 422)):
            Image.new("1", (side, side)).save(file := io.BytesIO(), "PNG")
            upload = small.post("/api/v1/media", content=file.getvalue()).json()
            response = small.post("/api/v1/run", json={"model": "vit", **upload})
            assert (response.status_code, "--memory" in response.text) == (status, status == 422)


def test_an_upload_that_is_new_or_in_use_is_never_dropped_for_another(monkeypatch):
    async def scenario():
        store, (first, second) = Uploads(15_000), (Media.of(each * 10_000) for each in (b"a", b"b"))
        store.receive(first)
        with pytest.raises(BusyError):
            store.receive(second)
        with store.using(first.id):
            await asyncio.sleep(0.01)
            with pytest.raises(BusyError):
                store.receive(second)
        store.receive(second)
        with pytest.raises(uploads.UnknownMediaError), store.using(first.id):
            pass

    monkeypatch.setattr(uploads, "FRESH_SECONDS", 0)
    asyncio.run(scenario())


def test_the_older_cache_settings_still_get_what_they_ask_for():
    engine = create_app(Settings(model_cache="4TiB", trace_cache="8GiB")).state.engine
    assert engine.budget.largest > 4 << 40
    with pytest.raises(ValueError, match="at least 2GiB"):
        Settings(memory="1GiB")


def test_only_values_outside_strings_are_counted():
    assert count_values(rb'{"a": "x,[\",{\\", "b": [1, 2, 3]}') == 5


def test_loading_a_larger_whisper_is_given_room_for_its_maps(tmp_path):
    sizes = {"layers": 12, "attention_heads": 12, "ffn_dim": 3072}
    both = {f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()}
    transformers.WhisperConfig(d_model=768, **both).save_pretrained(tmp_path)
    assert 3.3 * GIB < loading_bytes(tmp_path) < 3.6 * GIB  # loading whisper-small peaks at 3.3 GiB
