"""The `headscope` command. Heavy imports wait inside the subcommands, so that --help is instant."""

import os
import socket
from typing import Annotated, NoReturn

import typer

cli = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@cli.callback()
def main() -> None:
    """See what a transformer's attention really does, and test what you see."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")


@cli.command()
def serve(
    host: Annotated[str | None, typer.Option(help="Address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="0 takes any free port.", show_default="8000")] = None,
    model: Annotated[
        list[str] | None, typer.Option(help="A folder or hub name to offer and to open on. May be repeated.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="cpu, cuda, cuda:N or mps.", show_default="cpu")] = None,
    model_cache: Annotated[
        str | None, typer.Option(help="Memory for loaded models, such as 4GiB.", show_default="half of RAM")
    ] = None,
    trace_cache: Annotated[str | None, typer.Option(help="Memory for recent runs.", show_default="1GiB")] = None,
    workers: Annotated[int | None, typer.Option(help="Requests computed at once.", show_default="3")] = None,
    queue: Annotated[int | None, typer.Option(help="Requests that may wait.", show_default="256")] = None,
) -> None:
    """Serve the pages and the REST API. Each option can also be set as HEADSCOPE_<OPTION>."""
    flags = {"models" if name == "model" else name: value for name, value in locals().items() if value is not None}

    import uvicorn
    from pydantic import ValidationError

    from headscope.app.settings import Settings

    try:
        settings = Settings(**flags)
    except ValidationError as error:
        first = error.errors()[0]
        _fail(f"{str(first['loc'][0]).replace('_', '-')}: {first['msg'].removeprefix('Value error, ')}.")
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        _fail(f"Cannot listen on {settings.host}:{settings.port}: {cause}. Choose another --host or --port.")
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    from headscope.app.server import create_app
    from headscope.model.errors import HeadscopeError

    try:
        app = create_app(settings)
    except HeadscopeError as error:
        _fail(str(error))
    shown = f"[{settings.host}]" if family == socket.AF_INET6 else settings.host
    typer.echo(f"Headscope is at http://{shown}:{listener.getsockname()[1]}  (Ctrl+C stops it)")
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3)).run([listener])


def _fail(message: str) -> NoReturn:
    typer.echo(f"headscope: {message}", err=True)
    raise typer.Exit(1)
