"""The `headscope` command. Heavy imports wait inside the subcommands, so that --help is instant."""

import os

import typer

from headscope.cli.serve import serve
from headscope.cli.train import train

cli = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (serve, train):
    cli.command()(command)


@cli.callback()
def main() -> None:
    """See what a transformer's attention really does, and test what you see."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
