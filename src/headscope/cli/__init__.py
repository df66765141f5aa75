"""The `headscope` command. The subcommands import heavy modules only when they run, so that --help is instant."""

import io
import sys

import typer

from headscope.cli.call import call
from headscope.cli.experiment import experiment, export
from headscope.cli.models import models
from headscope.cli.publish import publish
from headscope.cli.scan import scan
from headscope.cli.serve import serve
from headscope.cli.show import show
from headscope.cli.sweep import sweep
from headscope.cli.train import train
from headscope.cli.why import why

cli = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (serve, show, why, sweep, scan, experiment, export, call, train, publish, models):
    cli.command()(command)


@cli.callback()
def main() -> None:
    """See what a transformer's attention really does, and test what you see."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal can show every token
