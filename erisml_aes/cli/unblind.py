"""`erisml-aes unblind`."""

from pathlib import Path
from typing import Any

import click

from erisml_aes.cli import options


@click.command("unblind")
@click.argument("build", type=click.Path(path_type=Path))
@click.argument("works", nargs=-1, required=True)
@click.option("--results", type=options.FOLDER, default="results", show_default=True, help="The blind run's.")
@click.option("-o", "--output", type=options.FOLDER, default="unblinded", show_default=True)
@click.option("--log", type=options.FILE, help="The log of people's decisions.  [default: the spec's]")
@options.key
@options.machine
def command(
    build: Path, works: tuple[str, ...], results: Path, output: Path, log: Path | None, **machine: Any
) -> None:
    """After a blind run, list its entrants and address their letters.

    BUILD and WORKS are as `run` was given them. Nothing is judged again.
    """
    from aesml_runtime.reports.unblinding import ENTRANTS, unblind

    count = unblind(options.evaluator_of(build, **machine), works, results, output, log)
    click.echo(
        f"`{output / ENTRANTS}` says whose the {count:,} entries were: keep it from the readers.", err=True
    )
