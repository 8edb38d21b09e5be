"""`erisml-aes lint`."""

from collections import Counter
from pathlib import Path

import click

from aesml_compiler.advice import counted, joined
from aesml_compiler.lint import lint
from aesml_compiler.lint.formats import FORMATS


@click.command("lint")
@click.argument("specs", metavar="SPEC...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--format", "form", type=click.Choice(list(FORMATS)), default="text", show_default=True)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
def command(specs: tuple[Path, ...], form: str, strict: bool) -> None:
    """Find errors and governance mistakes in specs. Reads only their text."""
    found = list(dict.fromkeys(diagnostic for spec in specs for diagnostic in lint(spec)))
    if report := FORMATS[form](found):
        click.echo(report)
    counts = Counter(diagnostic.severity for diagnostic in found)
    if form == "text" and found:
        tally = (counted(count, severity) for severity, count in sorted(counts.items()))
        click.echo("\n" + joined(tally), err=True)
    if counts["error"] or (strict and found):
        raise click.exceptions.Exit(1)
