"""Simulated clips in Parquet, and what a whole process costs."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.support import AUDIENCE, GENRES, write_spec

FRAMES, DIMENSIONS = 45, 16
GROUP = 5000


class Cost(NamedTuple):
    seconds: float
    cpu: float
    gigabytes: float


def cost(*arguments: object) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - start, used.ru_utime + used.ru_stime, peak / 1e9)


def spec(name: str, corpus: Path, audience: str = AUDIENCE) -> Path:
    path = write_spec(Path(f"{name}.aesml"), audience=audience)
    path.write_text(path.read_text().replace("corpus.csv", corpus.name))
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
