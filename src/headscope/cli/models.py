from typing import Annotated

import typer

from headscope.cli.terminal import explained, fail


def models(
    names: Annotated[
        list[str] | None, typer.Argument(help="With --download: which.", show_default=False)
    ] = None,
    download: Annotated[
        bool, typer.Option("--download", help="Fetch and check the named models, or all, as before a class.")
    ] = False,
) -> None:
    """List the catalogue, or download models ahead of time."""
    if names and not download:
        fail("Names are for downloading. Add --download.")
    with explained():
        from headscope.model.builtin.shipped import SHIPPED, shipped
        from headscope.model.catalogue import CATALOGUE
        from headscope.model.loading.download import cached
        from headscope.model.recent import recent_model

        if download:
            for name in names or [entry.name for entry in CATALOGUE]:
                typer.echo(f"{recent_model(name).name} is ready.")
            return
        for entry in (*CATALOGUE, *(shipped(name).entry for name in SHIPPED)):
            state = (
                "built in"
                if entry.name in SHIPPED
                else "downloaded"
                if cached(entry.name)
                else "not downloaded"
            )
            typer.echo(f"{entry.name}  ({entry.architecture}, {(entry.size or 0) / 1e6:,.1f} MB, {state})")
            typer.secho(f"    {entry.description}", dim=True)
