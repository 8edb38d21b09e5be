"""Clouds that the institution made itself."""

import numpy as np

from aesml_runtime.encoders.cloud import Cloud, checked
from aesml_runtime.works.content import read_embedding
from aesml_runtime.works.work import Unreadable, Work


def cloud(work: Work, dimension: int | None) -> Cloud:
    given = read_embedding(work)
    if given.ndim != 2 or 0 in given.shape:
        raise Unreadable(f"its embedding has the shape {given.shape}, not units by dimensions")
    if given.dtype.kind not in "fiu":
        raise Unreadable(f"its embedding holds `{given.dtype}`, not real numbers")
    if dimension not in (None, given.shape[1]):
        raise Unreadable(f"its embedding has {given.shape[1]} dimensions, and the corpus's have {dimension}")
    with np.errstate(over="ignore"):
        units = np.ascontiguousarray(given, np.float32)
    edges = np.arange(len(units) + 1, dtype=float)
    return checked(Cloud.whole(units, np.column_stack([edges[:-1], edges[1:]])))
