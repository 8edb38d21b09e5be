"""The features as a competent user would write them from their definitions, in NumPy and SciPy: a work at
a time, without standard errors. It is the baseline for timings and the tests' second implementation, so it
shares no code with the product."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist

NODES, WEIGHTS = np.polynomial.legendre.leggauss(64)


class Corpus(NamedTuple):
    mean: np.ndarray
    components: np.ndarray
    variances: np.ndarray
    radius: float


def unit_length(cloud):
    return cloud / np.linalg.norm(cloud, axis=1, keepdims=True)


def nearest_earlier(points):
    return np.array(
        [cdist(points[i : i + 1], points[max(0, i - 1024) : i - 7]).min() for i in range(8, len(points))]
    )


def fit(clouds, basis=32):
    """The basis, prior and radius of a list of N x d clouds, each work weighted equally."""
    clouds = [unit_length(cloud) for cloud in clouds]
    pooled = np.concatenate(clouds)
    weights = np.concatenate([np.full(len(cloud), 1 / len(cloud)) for cloud in clouds])
    mean = np.average(pooled, axis=0, weights=weights)
    variances, components = np.linalg.eigh(np.cov(pooled.T, aweights=weights, ddof=0))
    variances, components = variances[::-1][:basis], components[:, ::-1][:, :basis]
    nearest = [nearest_earlier((cloud - mean) @ components) for cloud in clouds]
    weights = np.concatenate([np.full(len(each), 1 / len(each)) for each in nearest])
    radius = np.percentile(np.concatenate(nearest), 30, weights=weights, method="inverted_cdf")
    return Corpus(mean, components, variances, float(radius))


def divergences(points, variances):
    n, k = points.shape
    white = points / np.sqrt(variances)
    m = white.mean(axis=0)
    lam, vectors = np.linalg.eigh(((n - 1) * np.cov(white.T) + k * np.eye(k)) / (n - 1 + k))
    d = m @ vectors
    b = np.sum(d**2 / (4 * (1 + lam)) + np.log((1 + lam) / (2 * np.sqrt(lam))) / 2)
    t = np.tan(np.pi * (NODES + 1) / 4) / 2
    s = (0.5 + 1j * t)[:, None]
    v = s + (1 - s) * lam
    c = np.exp(np.sum((1 - s) * np.log(lam) / 2 - np.log(v) / 2 - s * (1 - s) * d**2 / (2 * v), axis=1)).real
    return {
        "kl": np.sum(lam - 1 - np.log(lam) + d**2) / 2,
        "bhattacharyya": b,
        "hellinger": np.sqrt(1 - np.exp(-b)),
        "mahal_mean": np.linalg.norm(m),
        "tv": 1 - np.sum(WEIGHTS / 2 * c),
        "js": np.log(2) - np.pi / 2 * np.sum(WEIGHTS / 2 * c / np.cosh(np.minimum(np.pi * t, 700))),
        "kl_reverse": np.sum(1 / lam - 1 + np.log(lam) + d**2 / lam) / 2,
        "fisher_cov": np.sqrt(np.sum(np.log(lam) ** 2)),
        "total_variance": lam.sum(),
        "log_det": np.log(lam).sum(),
    }


def trajectory(points, radius):
    moves = np.diff(points, axis=0)
    steps = np.linalg.norm(moves, axis=1)
    cosines = np.sum(moves[1:] * moves[:-1], axis=1) / (steps[1:] * steps[:-1])
    top = points[:, :3] - points[:, :3].mean(axis=0)
    ranked = np.sort(steps)[::-1]
    quarter = ranked[: int(np.ceil(len(steps) / 4))]
    mass = np.concatenate([[0], np.cumsum(ranked)])
    return {
        "step_mean": steps.mean(),
        "step_std": steps.std(ddof=1),
        "step_skew": stats.skew(steps),
        "recur_rate": np.mean(nearest_earlier(points) <= radius),
        "acf1_top3": np.mean(np.sum(top[1:] * top[:-1], axis=0) / np.sum(top**2, axis=0)),
        "curvature": np.mean(np.arccos(np.clip(cosines, -1, 1))),
        "path_eff": np.linalg.norm(points[-1] - points[0]) / steps.sum(),
        "powerlaw_slope": stats.linregress(np.log(np.arange(len(quarter)) + 0.5), np.log(quarter)).slope,
        "tail_mass_100": np.interp(len(steps) / 100, np.arange(len(mass)), mass) / mass[-1],
    }


def features(cloud, corpus):
    """Every built-in feature of one N x d cloud, by name."""
    units = unit_length(cloud)
    pairs = (units @ units.T)[np.triu_indices(len(units), 1)]
    points = (units - corpus.mean) @ corpus.components
    return {
        **divergences(points, corpus.variances),
        "pair_sim_mean": pairs.mean(),
        "pair_sim_std": pairs.std(),
        **trajectory(points, corpus.radius),
    }
