"""How every subcommand reports progress and failure: on stderr, and a failure in one line."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

import typer

from headscope.model.errors import HeadscopeError, invalid_field
from headscope.model.progress import Progress, listening

if TYPE_CHECKING:
    from headscope.model.corpus.notices import Notices

SHOWN_NOTICES = 10


def tell(message: str) -> None:
    """Print a message on stderr. It may quote a user's text, so control characters are made visible."""
    typer.echo(one_line(message), file=sys.stderr)  # the progress bar stands in for stderr while it is drawn


def fail(message: str) -> NoReturn:
    tell(f"headscope: {message}")
    raise typer.Exit(1)


@contextmanager
def explained() -> Iterator[None]:
    """Turn an error that the user can act on into one line and exit status 1."""
    from pydantic import ValidationError

    try:
        yield
    except HeadscopeError as error:
        fail(str(error))
    except ValidationError as error:
        first = error.errors()[0]
        fail(invalid_field(first, [str(name).replace("_", "-") for name in first["loc"][:1]]))
    except OSError as error:
        if error.filename is None:
            raise
        fail(f"{error.filename}: {error.strerror}.")


@contextmanager
def working() -> Iterator[None]:
    """Like `explained`, and also shows a temporary progress bar if stderr is a terminal."""
    import rich.console
    import rich.markup
    import rich.progress

    # Importing torch and transformers makes a million lasting objects, which every collection would visit.
    gc.set_threshold(100_000)

    console = rich.console.Console(stderr=True)
    bar = rich.progress.Progress(console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("Starting", total=None)

    def show(progress: Progress) -> None:
        bar.update(
            task,
            description=rich.markup.escape(one_line(progress.stage)),
            completed=progress.done,
            total=progress.total or None,
        )

    with explained(), bar, listening(show):
        yield


def one_line(text: str) -> str:
    """A user's text, without the control characters that a terminal would obey."""
    if text.isprintable():
        return text  # without waiting for the import
    from headscope.model.text.tokens import visible

    return " ".join(visible(word) if word else "" for word in text.replace("\n", " ").split(" "))


def echo_notices(notices: Notices) -> None:
    for notice in notices.first[:SHOWN_NOTICES]:
        tell(f"Line {notice.line} {notice.reason}.")
    if notices.count > SHOWN_NOTICES:
        typer.echo(f"And {notices.count - SHOWN_NOTICES:,} more rows.", err=True)
