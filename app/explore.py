"""Serves the whole explorer on a Trace that Python holds."""

import threading

import uvicorn

from headscope.app.http.listening import open_listener
from headscope.app.server import create_app
from headscope.app.settings import Settings
from headscope.model.core.trace import Trace


def serve_in_background(trace: Trace, port: int) -> tuple[str, threading.Thread]:
    """Only this computer can reach it. It ends with the process."""
    app = create_app(Settings(host="127.0.0.1", classroom=False, root_path=""), trace)
    if trace.input.file:
        app.state.engine.uploads.add(trace.input.file)
    listener = open_listener("127.0.0.1", port)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    thread = threading.Thread(target=server.run, args=([listener],), name="headscope", daemon=True)
    thread.start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}", thread
