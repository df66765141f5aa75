"""One request past each stated limit, against a server whose memory is capped. The benchmark times them."""

import io
import resource
import socket
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import httpx
from PIL import Image

from headscope.model.long_context.retrieval import RETRIEVER

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VIT = "google/vit-base-patch16-224"
HEADROOM = 512 << 20  # a run of LONG would take 1.2 GiB
CONNECTIONS = 1100
LONG = {"model": SMOL, "text": "The cat sat down. " * 1580}  # 7,901 tokens
QUESTION = LONG | {"question": "Who?", "answer": "Tom"}
EVERY_HEAD = [[layer, head] for layer in range(30) for head in range(9)]

# The limit, the call, its body, and words that the refusal must hold.
TOO_MUCH = [
    ("Body", "run", LONG | {"text": "a" * 9_000_000}, "8,388,608 bytes"),
    ("Values", "attention", LONG | {"heads": [[0, 0]] * 900_000}, "100,000 values"),
    ("Characters", "run", LONG | {"text": "a" * 500_001}, "500,000"),
    ("Tokens", "run", LONG | {"text": "猫" * 499_000}, "at most 8,192"),
    ("Generated tokens", "run", LONG | {"max_new_tokens": 10**9}, "512"),
    ("Uncached generation", "run", LONG | {"max_new_tokens": 200, "kv_cache": False}, "KV cache"),
    ("Edits", "run", LONG | {"edits": [{"type": "silence"}] * 513}, "512"),
    ("Cells of a map", "attention", LONG, "at most 4,194,304"),
    (
        "Combined heads",
        "attention",
        LONG | {"size": 64, "combine": "mean", "heads": EVERY_HEAD},
        "heads × rows × keys",
    ),
    ("Rollout", "attention", LONG | {"size": 64, "rollout": True}, "at most 2,048"),
    ("Comparison", "compare", LONG | {"other": {"layer": 1}}, "at most 1,024"),
    ("Sweep", "sweep", LONG | {"answer": "the", "rival": "a"}, "in a sweep"),
    ("Moving a fact", "long/move", LONG | {"question": "Who?", "fact": 0, "shuffles": 32}, "moving a fact"),
    ("Gradient", "activations", LONG | {"point": "logits", "answer": "a", "rival": "b"}, "at most"),
    ("A score's sources", "score", LONG | {"layer": 1, "query": 9, "key": 1}, "in a gradient"),
    ("Lens", "lens", LONG | {"rows": [0, 7000]}, "in a lens"),
    ("Deletions", "attribute", LONG | {"deletions": 257}, "at most 256"),
    (
        "Retrieval",
        "long/assemble",
        QUESTION | {"text": "Dogs bark. " * 45_000, "facts": "a"},
        "to retrieve from",
    ),
    ("Right answer", "long/read", QUESTION | {"answer": "a" * 1001}, "at most 1,000"),
    ("Scan", "scan", {"model": SMOL, "text": "a\n" * 10_001}, "at most 10,000"),
    ("Examples", "sweep", {"model": SMOL, "examples": [{"text": "a"}] * 2001}, "at most 2,000"),
    ("Experiment", "sweep", {"model": SMOL, "examples": [{"text": LONG["text"]}] * 9}, "in an experiment"),
    ("Circuit", "circuit", {"model": SMOL, "examples": [{"text": LONG["text"]}] * 2}, "in a gradient"),
    ("Template", "examples/read", {"set": "induction", "count": 10**9}, "at most 2,000"),
    ("TOML", "examples/read", {"table": "a = [" + "1," * 3_000_000, "name": "a.toml"}, "at most 200,000"),
    ("Patches", "run", LONG | {"edits": [{"type": "patch", "text": each} for each in "abc"]}, "patch from"),
    ("Training steps", "train", {"steps": 10**9}, "steps"),
    ("Training size", "train", {"width": 128, "layers": 4}, "limit is"),
]


def cap_memory(server, client):
    for body in (
        {"model": SMOL, "text": "Hello"},
        {"model": VIT, "media": "cat"},
        {"model": RETRIEVER, "text": "Hello"},
    ):
        client.post("run", json=body).raise_for_status()
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    cap = int(status.split("VmData:")[1].split()[0]) * 1024 + HEADROOM
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))


def attempts(server):
    """Yields the limit, a function that makes the request, and the words. Start it with CONNECTIONS."""
    with httpx.Client(base_url=f"{server.url}/api/v1/", timeout=60) as client:
        cap_memory(server, client)
        for limit, path, body, words in TOO_MUCH:
            yield limit, partial(client.post, path, json=body), words
        unannounced = (b"x" * 10**6 for _ in range(33))
        yield (
            "Upload of unstated size",
            partial(client.post, "media", content=unannounced),
            "32,000,000 bytes",
        )
        Image.new("1", (9000, 9000)).save(file := io.BytesIO(), "PNG")
        huge = client.post("media", content=file.getvalue()).json()
        yield "Pixels", partial(client.post, "run", json={"model": VIT, **huge}), "64 megapixels"

        with _held_open(client) as hold:
            for _ in range(8):
                hold("POST", "media", "Content-Length: 32000000\r\n", b"x" * 31_999_999)
            yield "Bodies at once", partial(client.post, "media", content=b"x" * 20_000_000), "large requests"
            client.post("run", json={"model": SMOL, "text": "Still served"}).raise_for_status()
        with _held_open(client) as hold:
            *keys, spare = (client.get("room-key").json() for _ in range(101))
            for key in keys:
                _steer(client, key).raise_for_status()
            for key in keys * 9:
                hold("GET", f"rooms/{key['room']}/views").recv(1)
            yield "Followers", partial(client.get, f"rooms/{key['room']}/views"), "900 followers"
            yield "Rooms", partial(_steer, client, spare), "100 classes"
            for _ in range(CONNECTIONS - 900):
                hold("POST", "run", "Content-Length: 9\r\nExpect: 100-continue\r\n").recv(1)
            yield "Connections", partial(client.get, "models"), "1,100 connections"


@contextmanager
def _held_open(client):
    """`hold(method, path, headers, body)` starts a request, and leaves it open until the block ends."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * CONNECTIONS), hard))
    with ExitStack() as connections:

        def hold(method, path, headers="", body=b""):
            address = (client.base_url.host, client.base_url.port)
            connection = connections.enter_context(socket.create_connection(address, timeout=60))
            start = f"{method} /api/v1/{path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n"
            connection.sendall(start.encode() + body)
            return connection

        yield hold


def _steer(client, key):
    headers = {"Authorization": f"Bearer {key['secret']}"}
    return client.put(f"rooms/{key['room']}", json={"view": "/learn"}, headers=headers)
