from pathlib import Path
from typing import Annotated

import typer

from headscope.cli.terminal import tell, working


def publish(
    folder: Annotated[
        Path, typer.Argument(help="A new folder, or one that was published to before.", show_default=False)
    ],
    views: Annotated[Path | None, typer.Option(help="Saved views, as the Teach page downloads them.")] = None,
    lesson: Annotated[
        list[int] | None, typer.Option(help="A lesson's number. May be repeated.", show_default="all")
    ] = None,
    name: Annotated[str, typer.Option(help="Exercises get the seeds NAME-1, NAME-2 and so on.")] = "class",
    versions: Annotated[int, typer.Option(min=1, max=300, help="How many of each exercise.")] = 5,
    seconds: Annotated[
        int, typer.Option(min=0, help="For each figure, on further combinations of its choices.")
    ] = 10,
) -> None:
    """Write the lessons, exercises and saved views as a static site, for any web host."""
    with working():
        from headscope.app.publishing import publish as publishing
        from headscope.app.publishing.views import read_views

        if views:
            publishing.check_kept(folder, views)
        seeds = [f"{name.strip()}-{number}" for number in range(1, versions + 1)]
        publishing.publish(folder, seeds, read_views(views) if views else [], lesson or (), seconds=seconds)
    tell(f"Wrote {folder}. Copy it to a web host, and send your students to its index.html.")
