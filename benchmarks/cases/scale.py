"""Discover on 100,000 works, and a logged batch of a million, each a whole process of the command.

The million takes about a quarter of an hour, and 30 GB of disk.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench, Figure
from benchmarks.clips import Cost, clips, cost, spec


def run(bench: Bench) -> Iterator[Figure]:
    small = 200 if bench.quick else 10_000
    specs = [spec(f"corpus-{count}", clips("corpus", count)) for count in (small, 10 * small)]
    yield from growth("Discover", 10 * small, *(cost("-m", "erisml_aes", "compile", each) for each in specs))

    def batch(count: int) -> Cost:
        spent = cost("-m", "erisml_aes", "run", f"build/{specs[0].stem}-batch", clips("clips", count))
        shutil.rmtree("results")
        Path("decisions.sqlite").unlink()
        return spent

    yield from growth("A logged batch", 100 * small, batch(10 * small), batch(100 * small))


def growth(name: str, count: int, tenth: Cost, whole: Cost) -> Iterator[Figure]:
    yield Figure(f"{name}, {count:,} works: CPU time", whole.cpu, note=f"a tenth: {tenth.cpu:.1f} s")
    yield Figure(f"{name}, {count:,} works: peak memory", whole.gigabytes, "GB", limit=4)
    yield Figure(f"{name}: growth for ten times the works", whole.cpu / tenth.cpu, "x", limit=12)
