"""Cosines over all pairs of a work's units, through the smaller Gram matrix."""

from itertools import pairwise

import numpy as np

from aesml_runtime.kernels.jackknife import BLOCKS, KEPT, blocks

NAMES = ("pair_sim_mean", "pair_sim_std")


def coherence(units: np.ndarray, centroid: np.ndarray) -> np.ndarray:
    """(B, 9, 2) replicates from (B, N, d) unit vectors and their (B, d) means.

    Sums are of t = cosine - |centroid|^2, which is small, so the variance does not cancel.
    """
    _, length, size = units.shape
    shift = np.vecdot(centroid, centroid, dtype=np.float64)
    if length <= max(size, 64):
        sums = _by_pairs(units, shift)
    else:
        sums = np.stack([_by_dimensions(*work) for work in zip(units, centroid, strict=True)])
    counts = blocks(length).counts
    first, second = (np.vecdot(KEPT @ sums, KEPT) / (counts * (counts - 1))).swapaxes(0, 1)
    return np.stack([first + shift[:, None], np.sqrt(np.maximum(second - first**2, 0))], -1)


def _by_pairs(units: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """(B, 2, 8, 8) sums of t and t^2 over the distinct pairs in each pair of blocks."""
    count, length, _ = units.shape
    powers = np.empty((count, 2, length, length))
    np.subtract(units @ units.mT, shift[:, None, None], out=powers[:, 0])
    powers.reshape(count, 2, -1)[:, 0, :: length + 1] = 0
    np.square(powers[:, 0], out=powers[:, 1])
    member = blocks(length).member
    return member @ powers @ member.T


def _by_dimensions(units: np.ndarray, centroid: np.ndarray) -> np.ndarray:
    """The same for one long work. With y = unit - centroid and a = y . centroid, t = a_i + a_j + y_i . y_j,
    and the sum of (y_i . y_j)^2 over two blocks is the inner product of their d x d scatter matrices."""
    length, size = units.shape
    edges = blocks(length).edges
    scatter = np.empty((BLOCKS, size, size), units.dtype)
    y1, ya = np.empty((2, BLOCKS, size))
    a1, a2, own1, own2 = np.empty((4, BLOCKS))
    for block, (start, stop) in enumerate(pairwise(edges)):
        y = units[start:stop] - centroid
        a = y @ centroid
        np.matmul(y.T, y, out=scatter[block])
        y1[block], ya[block] = np.stack([np.ones_like(a), a]) @ y
        own = (2 * a + np.vecdot(y, y)).astype(float)
        a1[block], a2[block], own1[block], own2[block] = a.sum(), a @ a, own.sum(), own @ own
    rows = scatter.swapaxes(0, 1)
    inner = (rows @ rows.mT).sum(0, dtype=np.float64)  # row by row: one long float32 sum would drift
    sizes = np.diff(edges)
    first = np.outer(a1, sizes)
    second = np.outer(a2, sizes) + np.outer(a1, a1) + 2 * ya @ y1.T
    return np.stack([first + first.T + y1 @ y1.T - np.diag(own1), second + second.T + inner - np.diag(own2)])
