"""Weights in int8, chosen to lose little and to give the same sums on every CPU."""

from collections.abc import Callable, Sequence

import numpy as np

RECIPES: dict[str, Callable[[str, float], bool]] = {
    "int8": lambda role, depth: True,
    "int8-mixed": lambda role, depth: role != "narrow",
    "float32": lambda role, depth: False,
}
"""Fastest first: whether a map, by its role and its share of the way up the stack, is in int8."""


def smoothing(
    seen: np.ndarray, weights: Sequence[np.ndarray], centred: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A centre and a spread for each input channel, which the weights then undo (as in SmoothQuant).

    A few channels of a transformer run far larger than the rest, whatever the input, and would leave the
    others only a few of the 256 levels.
    """
    centre = seen.mean(axis=0) * np.float32(centred)
    size = np.abs(seen - centre).max(axis=0)
    size = np.maximum(size, max(np.median(size), 1e-6))
    reach = np.max([(np.abs(w) / (np.abs(w).max(axis=0) + 1e-30)).max(axis=1) for w in weights], axis=0)
    spread = np.sqrt(size / np.maximum(reach, 1e-3))
    return centre, (spread / np.median(spread)).astype(np.float32)


def quantised(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(in, out) int8, and each column's scale.

    Without VNNI, x86 adds each pair of neighbouring products in 16 bits and saturates silently. That cannot
    happen if no pair of weights sums to more than 128, since 255 * 128 < 2 ** 15.
    """
    pairs = np.abs(weight[: len(weight) - 1 : 2] + weight[1::2]).max(axis=0)
    scale = np.maximum(np.maximum(np.abs(weight).max(axis=0), pairs) / np.float32(127), np.float32(1e-30))
    return np.rint(weight / scale).astype(np.int8), scale
