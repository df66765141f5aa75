"""Runs the application on a socket until a signal stops it."""

import asyncio
import socket
from types import FrameType

import uvicorn
from fastapi import FastAPI

from headscope.app.classroom.rooms import rooms_of
from headscope.app.memory import tune_allocator
from headscope.app.settings import Settings


def listen(app: FastAPI, settings: Settings, listener: socket.socket) -> None:
    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            # The server waits for open replies, so long jobs and followers' endless streams are ended first.
            app.state.engine.close()
            asyncio.get_running_loop().call_soon_threadsafe(rooms_of(app).stop)
            super().handle_exit(sig, frame)

    config = uvicorn.Config(
        app,
        root_path=settings.root_path,
        limit_concurrency=settings.connections,
        log_level="warning",  # no access log
        timeout_graceful_shutdown=10,
    )
    tune_allocator()
    Server(config).run([listener])
