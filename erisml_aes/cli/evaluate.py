"""`erisml-aes evaluate`."""

import sys
from pathlib import Path
from typing import Any

import click

from aesml_grammar.errors import AesmlError
from erisml_aes.cli import options


@click.command("evaluate")
@click.argument("build", type=click.Path(path_type=Path))
@click.argument("works", nargs=-1, required=True)
@options.key
@options.machine
def command(build: Path, works: tuple[str, ...], **machine: Any) -> None:
    """Measure works, with no verdict, as JSON Lines."""
    import orjson

    measured = False
    for line in options.evaluator_of(build, **machine).evaluations(works):
        measured |= line["evaluation"] is not None
        sys.stdout.buffer.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))
    if not measured:
        raise AesmlError("every work was declined")
