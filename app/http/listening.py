"""Runs the application on a socket until a signal stops it."""

import asyncio
import socket
import sys
from types import FrameType

import uvicorn
from fastapi import FastAPI

from headscope.app.classroom.rooms import rooms_of
from headscope.app.http.connection import impatient
from headscope.app.http.memory import tune_allocator
from headscope.app.settings import Settings

SPARE_FILES = 2000  # for idle connections, those being refused, and the server's own files


def listen(app: FastAPI, settings: Settings, listener: socket.socket) -> None:
    engine = app.state.engine

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            # The server waits for open replies, so long jobs and followers' endless streams are ended first.
            for stop in (engine.stop, rooms_of(app).stop):
                asyncio.get_running_loop().call_soon_threadsafe(stop)
            super().handle_exit(sig, frame)

    config = uvicorn.Config(
        app,
        http=impatient(seconds := engine.limits["stalled_seconds"]),
        # uvicorn's 5 s is also how long httpx keeps a connection, so a request could meet one that is being closed.
        timeout_keep_alive=seconds,
        root_path=settings.root_path,
        log_level="warning",  # no access log
        timeout_graceful_shutdown=10,
    )
    tune_allocator()
    _allow_open_files(settings.connections + SPARE_FILES)
    Server(config).run([listener])


def _allow_open_files(wanted: int) -> None:
    """A shell's usual limit is 1,024 on Linux and 256 on macOS, and every connection is a file."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))


def open_listener(host: str, port: int) -> socket.socket:
    """Without Nagle's algorithm, which would hold back small replies."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
