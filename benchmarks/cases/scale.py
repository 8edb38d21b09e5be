"""Large corpora and batches of simulated clips in Parquet, each step a whole process of the command.

Growth is in CPU time, for ten times the works. The million takes most of half an hour, and 20 GB of disk.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.bench import Bench, Figure
from tests.support import AUDIENCE, GENRES, write_spec

FRAMES, DIMENSIONS = 45, 16
GROUP = 5000

REDECIDE = """
import sys, erisml_aes
evaluator = erisml_aes.compile(sys.argv[1])
for tensors in evaluator.placements(evaluator.works(sys.argv[2])):
    evaluator.policy.judge(tensors).verdict
"""


class Cost(NamedTuple):
    seconds: float
    cpu: float
    gigabytes: float


def run(bench: Bench) -> Iterator[Figure]:
    small = 200 if bench.quick else 10_000
    middle, large = 10 * small, 100 * small
    corpora = [spec(f"corpus-{count}", count) for count in (small, middle)]
    yield from growth("Discover", middle, *(cost("-m", "erisml_aes", "compile", s) for s in corpora))

    def batch(count: int) -> Cost:
        spent = cost("-m", "erisml_aes", "run", f"build/{corpora[0].stem}-batch", clips("clips", count))
        shutil.rmtree("results")
        return spent

    first = batch(middle)
    old, new = corpora[0], spec(f"corpus-{small}", None, AUDIENCE.replace("0.3", "0.9"))
    works = f"clips-{middle}.parquet"
    known = f"{middle:,} known works"
    yield Figure(
        f"Verdicts for {known} after a weight changes", cost("-c", REDECIDE, new, works).seconds, limit=10
    )
    for name, on in ((known, works), ("their log", "decisions.sqlite")):
        spent = cost("-m", "erisml_aes", "diff", old, new, "--on", on)
        yield Figure(f"`diff --on` {name}", spent.seconds, limit=10)
    yield from growth("A logged batch", large, first, batch(large))


def growth(name: str, count: int, tenth: Cost, whole: Cost) -> Iterator[Figure]:
    yield Figure(f"{name}, {count:,} works", whole.seconds, note=f"a tenth: {tenth.seconds:.1f} s")
    yield Figure(f"{name}, {count:,} works: peak memory", whole.gigabytes, "GB", limit=4)
    yield Figure(f"{name}: growth for ten times the works", whole.cpu / tenth.cpu, "x", limit=12)


def cost(*arguments: object) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - start, used.ru_utime + used.ru_stime, peak / 1e9)


def spec(name: str, count: int | None, audience: str = AUDIENCE) -> Path:
    """A spec for the corpus `name`, which is written first if `count` is given."""
    if count:
        clips("corpus", count)
    path = write_spec(Path(f"{name}{'' if count else '-edited'}.aesml"), audience=audience)
    path.write_text(path.read_text().replace("corpus.csv", f"{name}.parquet"))
    return path


def clips(name: str, count: int) -> Path:
    path, random = Path(f"{name}-{count}.parquet"), np.random.default_rng([count, len(name)])
    centres = np.random.default_rng(0).normal(size=(len(GENRES), DIMENSIONS))

    def group(rows: np.ndarray) -> pa.Table:
        genres = rows % len(GENRES)
        middle = 1 + 0.5 * centres[genres] + 0.35 * random.normal(size=(len(rows), DIMENSIONS))
        noise = random.normal(size=(len(rows), FRAMES, DIMENSIONS)) * random.uniform(
            0.7, 1.3, (len(rows), 1, 1)
        )
        values = pa.array((middle[:, None] + noise).astype(np.float32).ravel())
        units = pa.FixedSizeListArray.from_arrays(values, DIMENSIONS)
        return pa.table(
            {
                "id": [f"{name}-{row}" for row in rows],
                "artist": [f"Generator {row // 10}" for row in rows],
                "genre": np.array(GENRES)[genres],
                "embedding": pa.FixedSizeListArray.from_arrays(units, FRAMES),
            }
        )

    schema = group(np.arange(1)).schema
    with pq.ParquetWriter(path, schema, use_dictionary=False, compression="none") as writer:
        for start in range(0, count, GROUP):
            writer.write_table(group(np.arange(start, min(start + GROUP, count))))
    return path
