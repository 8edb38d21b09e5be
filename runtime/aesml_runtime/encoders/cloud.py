"""A work as a sequence of vectors."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True, eq=False)
class Cloud:
    units: np.ndarray
    """(N, d) float32, finite, in reading order. The manifold normalises them."""
    runs: np.ndarray
    """(N,) the run of consecutive units that each belongs to. A step between two runs does not count."""
    length: int
    """The units in the whole work, which is more than N if it was sampled."""
    places: np.ndarray
    """(N, 2) where each unit lies: start and end in the prose's characters or the track's seconds,
    or a patch's row and column. For precomputed clouds, i and i + 1."""
