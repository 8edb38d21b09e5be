"""Reading a large corpus's rows, which are mapped from their file, without holding them all."""

import mmap
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

CHUNK = 8192


def spans(rows: np.ndarray) -> Iterator[slice]:
    """Consecutive slices. The pages read for each are let go, or they would stay in our resident memory."""
    base: object = rows
    while isinstance(base, np.ndarray):
        base = base.base
    for start in range(0, len(rows), CHUNK):
        yield slice(start, min(start + CHUNK, len(rows)))
        if isinstance(base, mmap.mmap) and not rows.flags.writeable:
            with suppress(AttributeError):  # Windows has no madvise
                base.madvise(mmap.MADV_DONTNEED)
