import os
import socket
from pathlib import Path
from typing import Annotated

import typer

from headscope.cli.terminal import explained, fail


def serve(
    host: Annotated[str | None, typer.Option(help="Address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="0 takes any free port.", show_default="8000")] = None,
    model: Annotated[
        list[str] | None, typer.Option(help="A folder or hub name to offer and to open on. May be repeated.")
    ] = None,
    classroom: Annotated[
        bool | None,
        typer.Option("--classroom", help="Listen on the local network and let a class follow you."),
    ] = None,
    allow: Annotated[
        str | None,
        typer.Option(
            help="What else visitors may run: any, catalogue, downloaded or named.",
            show_default="any on this computer, else downloaded",
        ),
    ] = None,
    root_path: Annotated[
        str | None, typer.Option(help="The prefix that a proxy strips, such as /headscope.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="cpu, cuda, cuda:N or mps.", show_default="cpu")] = None,
    memory: Annotated[
        str | None,
        typer.Option(help="The most memory for the whole server, such as 4GiB.", show_default="3/4 of RAM"),
    ] = None,
    model_cache: Annotated[
        str | None, typer.Option(help="Of that, the most for loaded models.", show_default="2/3 of it")
    ] = None,
    trace_cache: Annotated[
        str | None, typer.Option(help="Of that, the most for recent runs.", show_default="2GiB")
    ] = None,
    workers: Annotated[int | None, typer.Option(help="Requests computed at once.", show_default="2")] = None,
    queue: Annotated[int | None, typer.Option(help="Requests that may wait.", show_default="256")] = None,
    connections: Annotated[
        int | None, typer.Option(help="The most open at once.", show_default="4000")
    ] = None,
    limit: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Change one of the limits. May be repeated."),
    ] = None,
) -> None:
    """Serve the pages and the REST API. Each option can also be set as HEADSCOPE_<OPTION>."""
    flags = {
        name + "s" * (name in ("model", "limit")): value
        for name, value in locals().items()
        if value is not None
    }

    from headscope.app.settings import Settings

    with explained():
        settings = Settings(**flags)

    from headscope.app.classroom import kept_key, welcome
    from headscope.app.http.listening import listen, open_listener
    from headscope.app.server import create_app

    with explained():
        app = create_app(settings)
        key = kept_key(Path(typer.get_app_dir("headscope"))) if settings.classroom else None
    try:
        listener = open_listener(settings.host, settings.port)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        fail(f"Cannot listen on {settings.host}:{settings.port}: {cause}. Choose another --host or --port.")
    shown = f"[{settings.host}]" if listener.family == socket.AF_INET6 else settings.host
    port = listener.getsockname()[1]
    typer.echo(f"Headscope is at http://{shown}:{port}  (Ctrl+C stops it)")
    if key:
        typer.echo(welcome(app, port, key))
    listen(app, settings, listener)
