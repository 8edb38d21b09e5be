"""Clouds on their way to the kernels: thinned, normalised and stacked by length."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aesml_grammar.errors import AesmlError
from aesml_runtime.encoders.cloud import Cloud, sampled
from aesml_runtime.encoders.encoder import Encoder
from aesml_runtime.kernels.frame import normalise
from aesml_runtime.kernels.measurement import batch_size
from aesml_runtime.works.work import Unreadable, Work

SHORTEST = 16
REACH = 1.15
"""How far past the ladder's top a length is extrapolated. A longer work is thinned to the top."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """The corpus's mean and spread on each dimension; empty unless the encoder asks for it."""

    centre: np.ndarray
    spread: np.ndarray

    def units(self, raw: np.ndarray) -> np.ndarray:
        return normalise((raw - self.centre) / self.spread if self.centre.size else raw)


class Batch(NamedTuple):
    keys: np.ndarray
    units: np.ndarray
    """(B, N, d) normalised."""
    linked: np.ndarray
    lengths: np.ndarray


def chunk_size(encoder: Encoder) -> int:
    """Works in one task: few enough that encoding them shows progress."""
    if encoder.pin.kind == "precomputed":
        return 512
    return 8 if encoder.pin.modality == "text" else 64


def known(encoder: Encoder, works: Sequence[Work]) -> Iterator[Cloud]:
    """The clouds of works that have been read once already."""
    for work, cloud in zip(works, encoder.clouds(works), strict=True):
        if isinstance(cloud, Unreadable):
            raise AesmlError(f"`{work.id}` changed while it was in use: {cloud.message}", "compile again")
        yield cloud


def part(cloud: Cloud, which: np.ndarray | slice) -> Cloud:
    return Cloud(cloud.units[which], cloud.runs[which], cloud.length, cloud.places[which])


def thinned(cloud: Cloud, top: int) -> Cloud:
    """A cloud that the ladder reaches, or else `top` of its units in evenly spaced runs."""
    count = len(cloud.units)
    if count <= top * REACH:
        return cloud
    which = sampled(count, top)
    breaks = (np.diff(which) > 1) | (np.diff(cloud.runs[which]) != 0)
    return Cloud(cloud.units[which], np.append(0, breaks.cumsum()), cloud.length, cloud.places[which])


def batches(clouds: Iterable[tuple[int, Cloud]], scaling: Scaling, basis: int) -> Iterator[Batch]:
    """Keyed clouds, in batches of equal length and in no set order. Few are held at a time."""

    def stacked(alike: list[tuple[int, Cloud]]) -> Batch:
        runs = np.array([cloud.runs for _, cloud in alike])
        return Batch(
            np.array([key for key, _ in alike]),
            scaling.units(np.array([cloud.units for _, cloud in alike])),
            runs[:, 1:] == runs[:, :-1],
            np.array([cloud.length for _, cloud in alike]),
        )

    waiting: dict[int, list[tuple[int, Cloud]]] = defaultdict(list)
    for key, cloud in clouds:
        length, dimension = cloud.units.shape
        waiting[length].append((key, cloud))
        if len(waiting[length]) >= batch_size(length, dimension, basis):
            yield stacked(waiting.pop(length))
    yield from map(stacked, waiting.values())
