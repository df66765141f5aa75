"""Serves the whole explorer on a Trace that Python holds."""

import socket
import threading

import uvicorn

from headscope.app.server import create_app
from headscope.app.settings import Settings
from headscope.model.core.trace import Trace


def serve_in_background(trace: Trace, port: int) -> tuple[str, threading.Thread]:
    """Only this computer can reach it. It ends with the process."""
    app = create_app(Settings(host="127.0.0.1", classroom=False, root_path=""), trace)
    if trace.input.file:
        app.state.engine.uploads.add(trace.input.file)
    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    thread = threading.Thread(target=server.run, args=([listener],), name="headscope", daemon=True)
    thread.start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}", thread
