"""Runs the cases and prints their figures as the rows of a Markdown table."""

import multiprocessing
import os
import pkgutil
import platform
import re
import sys
import tempfile
from pathlib import Path

import click

from benchmarks import cases
from benchmarks.runner import row, run

ROOT = Path(__file__).resolve().parents[1]
CASES = sorted(module.name for module in pkgutil.iter_modules(cases.__path__))


@click.command(epilog=f"Cases: {', '.join(CASES)}.")
@click.argument("names", nargs=-1, type=click.Choice(CASES), metavar="[CASE]...")
@click.option("--quick", is_flag=True, help="Small inputs: shows that the cases run, not how fast.")
@click.option(
    "--data",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=ROOT.parent / "shared" / "data",
    help="The folder of real works (default: ../shared/data).",
)
def main(names: tuple[str, ...], quick: bool, data: Path) -> None:
    """Time each case beside its baseline."""
    print(f"{machine()}\n")
    print(
        row("Case", "Figure", "Ours", "Baseline", "Ratio", "Aim", "Note"),
        row(*["---"] * 7),
        sep="\n",
        flush=True,
    )
    failed = []
    for name in names or CASES:
        with tempfile.TemporaryDirectory(prefix="erisml-aes-bench-") as folder:
            process = multiprocessing.get_context("spawn").Process(
                target=run, args=(name, Path(folder), data, quick)
            )
            process.start()
            process.join()
        if process.exitcode:
            failed.append(name)
    if failed:
        raise click.ClickException(f"these cases failed: {', '.join(failed)}")


def machine() -> str:
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = re.search(r"model name\s*: (.*)", info)
    vectors = [flag for flag in ("avx2", "avx512f", "avx_vnni", "avx512_vnni") if f" {flag} " in info]
    cpu = name[1] if name else platform.processor()
    return ", ".join([cpu, f"{os.cpu_count()} cores", *vectors, f"Python {platform.python_version()}"])


if __name__ == "__main__":
    main()
