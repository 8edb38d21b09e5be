"""Features of the path that a work's units take through the basis."""

from functools import lru_cache

import numpy as np

from aesml_runtime.kernels.jackknife import BLOCKS, Blocks, Estimates, blocks

NAMES = (
    "step_mean", "step_std", "step_skew", "recur_rate", "acf1_top3",
    "curvature", "path_eff", "powerlaw_slope", "tail_mass_100",
)  # fmt: skip
NEAREST_LAG, FARTHEST_LAG = 8, 1024
STILL = 1e-6
"""A step shorter than this has no direction."""
_PATH_EFF = NAMES.index("path_eff")
_QUERIES = 128


def trajectory(points: np.ndarray, linked: np.ndarray, radius: float) -> Estimates:
    """From (B, N, K) points, each work centred, and (B, N - 1) whether each step counts."""
    length = points.shape[1]
    kept = blocks(length)
    moves = points[:, 1:] - points[:, :-1]
    steps = np.sqrt(np.vecdot(moves, moves)) * linked
    with np.errstate(divide="ignore", invalid="ignore"):
        count, mean, std, skew = _step_moments(steps, linked, kept)
        moving = np.where(mean < STILL, np.nan, mean)
        span = _span(points, kept)
        slope, largest = _largest_steps(steps, count, kept)
        replicates = [
            mean,
            std,
            skew,
            _mean(nearest_earlier(points) <= radius, kept.units[:, NEAREST_LAG:]),
            _autocorrelation(points[..., :3], linked, count, kept),
            _curvature(moves, steps, kept),
            # As if every step counted, so that sampled works compare with whole ones.
            np.log(np.maximum(span, STILL) / (moving * (length - 1))),
            slope,
            largest / (moving * count),
        ]
        found = Estimates.of(np.stack(replicates, -1))
        efficiency = np.where(mean[:, 0] >= STILL, span[:, 0] / (mean[:, 0] * count[:, 0]), 0.0)
    found.value[:, _PATH_EFF] = found.slope[:, _PATH_EFF] = efficiency
    return found


def nearest_earlier(points: np.ndarray) -> np.ndarray:
    """(B, N - 8) the distance from each unit after the first 8 to the nearest 8 to 1,024 places earlier."""
    points = points.astype(np.float32)
    length = points.shape[1]
    squares = np.vecdot(points, points)
    doubled = -2 * points
    nearest = np.empty(squares.shape, np.float32)
    for start in range(NEAREST_LAG, length, _QUERIES):
        stop, first = min(start + _QUERIES, length), max(start - FARTHEST_LAG, 0)
        last, skipped = stop - NEAREST_LAG, first - (start - FARTHEST_LAG)
        partial = doubled[:, start:stop] @ points[:, first:last].mT
        partial += squares[:, None, first:last]
        partial += _band()[: stop - start, skipped : skipped + last - first]
        partial.min(-1, out=nearest[:, start:stop])
    return np.sqrt(np.maximum(nearest[:, NEAREST_LAG:] + squares[:, NEAREST_LAG:], 0))


@lru_cache(maxsize=1)
def _band() -> np.ndarray:
    """0 where a query may look and infinity elsewhere; column 0 is 1,024 places before query 0."""
    lag = np.arange(_QUERIES)[:, None] + FARTHEST_LAG - np.arange(_QUERIES + FARTHEST_LAG)
    return np.where((lag >= NEAREST_LAG) & (lag <= FARTHEST_LAG), np.float32(0), np.float32(np.inf))


def _sums(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """(B, n) to (B, 9), a work at a time, since one large product would round by its size."""
    return (values[:, None] @ kept.T)[:, 0]


def _mean(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return _sums(values, kept) / kept.sum(1)


def _step_moments(steps: np.ndarray, linked: np.ndarray, kept: Blocks) -> tuple[np.ndarray, ...]:
    """Replicates of the count, mean, spread (ddof 1) and skewness m3 / m2^1.5."""
    count = _sums(linked, kept.steps)
    centre = steps.sum(1, keepdims=True) / count[:, :1]
    off = (steps - centre) * linked
    square = off * off
    m1, m2, m3 = (np.stack([off, square, square * off], 1) @ kept.steps.T).swapaxes(0, 1) / count
    variance = np.maximum(m2 - m1 * m1, 0)
    skew = (m3 - m1 * (3 * variance + m1 * m1)) / np.where(variance < STILL**2, np.nan, variance) ** 1.5
    return count, centre + m1, np.sqrt(variance * count / (count - 1)), skew


def _autocorrelation(top: np.ndarray, linked: np.ndarray, count: np.ndarray, kept: Blocks) -> np.ndarray:
    """sum(x_i x_i+1) / sum(x_i^2), made up for the steps that do not count, averaged over coordinates."""
    length = top.shape[1]
    lagged = kept.steps @ (top[:, 1:] * top[:, :-1] * linked[..., None])
    variance = kept.units @ (top * top) / kept.counts[:, None]
    ratio = lagged / np.where(variance < STILL**2, np.nan, variance)
    return ratio.sum(-1) / count * ((length - 1) / length / top.shape[2])


def _curvature(moves: np.ndarray, steps: np.ndarray, kept: Blocks) -> np.ndarray:
    turning = np.minimum(steps[:, 1:], steps[:, :-1]) >= STILL
    cosines = np.vecdot(moves[:, 1:], moves[:, :-1]) / (steps[:, 1:] * steps[:, :-1])
    angles = np.where(turning, np.arccos(np.minimum(np.maximum(cosines, -1), 1)), 0)
    return _sums(angles, kept.turns) / _sums(turning, kept.turns)


def _span(points: np.ndarray, kept: Blocks) -> np.ndarray:
    """Replicates of the end-to-end distance, which only the two end blocks change."""
    first, last = np.zeros(BLOCKS + 1, int), np.full(BLOCKS + 1, -1)
    first[1], last[-1] = kept.edges[1], kept.edges[-2] - 1
    chord = points.take(last, 1) - points.take(first, 1)
    return np.sqrt(np.vecdot(chord, chord))


def _largest_steps(steps: np.ndarray, count: np.ndarray, kept: Blocks) -> tuple[np.ndarray, np.ndarray]:
    """Replicates of the slope of log step on log(rank - 1/2) over the largest quarter of the steps,
    and of the length of the largest 1%. One sort serves all, since a replicate keeps their order."""
    # A quarter of what a replicate keeps lies within this many, even if it loses only large steps.
    order = np.argsort(-steps, axis=1, kind="stable")[:, : 3 * steps.shape[1] // 8 + 4]
    large = steps[np.arange(len(steps))[:, None], order][:, None]
    present = np.ascontiguousarray(kept.steps.T[order].mT)
    rank = present.cumsum(-1)
    share = np.minimum(np.maximum(count[..., None] / 100 + 1 - rank, 0), 1) * present
    quarter = np.ceil(_sums(steps >= STILL, kept.steps) / 4)[..., None]
    used = present * (rank <= quarter)
    x = np.log(np.maximum(rank - 0.5, 0.5))
    x = (x - np.vecdot(x, used)[..., None] / quarter) * used
    return np.vecdot(x, np.log(np.maximum(large, STILL))) / np.vecdot(x, x), np.vecdot(share, large)
