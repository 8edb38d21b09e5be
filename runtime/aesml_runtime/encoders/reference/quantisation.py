"""Weights in int8, chosen to lose little and to give the same sums on every CPU."""

from collections.abc import Sequence

import numpy as np

BLOCK = 32


def smoothing(seen: np.ndarray, weights: Sequence[np.ndarray], sparse: bool) -> tuple[np.ndarray, np.ndarray]:
    """A centre and a spread for each input channel, which the weights then undo (as in SmoothQuant).

    A few channels of a transformer run far larger than the rest, whatever the input, and would leave the
    others only a few of the 256 levels. A `sparse` input is mostly zero, which must stay exact, and its
    rare peaks on the probe say little about other inputs.
    """
    weight = np.abs(np.hstack(weights))
    if sparse:
        centre = np.zeros(seen.shape[1], np.float32)
        size, reach = np.linalg.norm(seen, axis=0), np.linalg.norm(weight, axis=1)
    else:
        centre = seen.mean(axis=0)
        size, reach = np.abs(seen - centre).max(axis=0), (weight / (weight.max(axis=0) + 1e-30)).max(axis=1)
    spread = np.sqrt(size.clip(np.median(size) + 1e-6) / reach.clip(np.median(reach) / 100 + 1e-6))
    return centre, (spread / np.median(spread)).astype(np.float32)


def rotation() -> np.ndarray:
    """A Hadamard matrix. Applied to each block of channels, it shares out a peak among the whole block."""
    index = np.arange(BLOCK)
    return ((-1.0) ** np.bitwise_count(index[:, None] & index) / np.sqrt(BLOCK)).astype(np.float32)


def quantised(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(in, out) int8, and each column's scale.

    Without VNNI, x86 adds each pair of neighbouring products in 16 bits and saturates silently. That cannot
    happen if no pair of weights sums to more than 128, since 255 * 128 < 2 ** 15.
    """
    pairs = np.abs(weight[: len(weight) - 1 : 2] + weight[1::2]).max(axis=0)
    scale = np.maximum(np.maximum(np.abs(weight).max(axis=0), pairs) / np.float32(127), np.float32(1e-30))
    return np.rint(weight / scale).astype(np.int8), scale
