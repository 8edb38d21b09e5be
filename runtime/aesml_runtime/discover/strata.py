"""Strata: finding them where none are labelled, and the probability that a work is in each."""

import warnings
from collections.abc import Sequence

import numpy as np

from aesml_runtime.discover.design import Design
from aesml_runtime.discover.geometry import Linear, softmax
from aesml_runtime.kernels.frame import Frame

SMALLEST, MOST = 8, 16
SAMPLE = 3000
_SHARPNESS = np.geomspace(0.01, 2, 40)


def clusters(design: Design, points: np.ndarray) -> np.ndarray:
    """A stratum for each (n, K) centroid, largest first: a Gaussian mixture with the fewest components whose
    held-out likelihood is within a standard error of the best."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    sample = sorted(design.sample(SAMPLE), key=design.hashes.__getitem__)
    centred = points - points.mean(0)
    # Only as many of the centroids' own leading directions as so many works can support.
    leading = np.linalg.svd(centred[sample], full_matrices=False)[2][: max(2, min(len(sample) // 12, 16))]
    points = centred @ leading.T
    points /= max(points.std(), 1e-12)
    known, folds = points[sample], design.folds[sample] % 5

    def mixture(count: int, rows: np.ndarray) -> GaussianMixture:
        options = {"covariance_type": "tied", "reg_covar": 0.01, "n_init": 2, "random_state": 0}
        return GaussianMixture(min(count, len(rows)), **options).fit(rows)

    def held_out(count: int) -> np.ndarray:
        scores = np.zeros(len(known))
        for fold in np.unique(folds):
            if (folds != fold).sum() > 1:
                scores[folds == fold] = mixture(count, known[folds != fold]).score_samples(
                    known[folds == fold]
                )
        return scores

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        tried = {1: (held_out(1), np.zeros(len(points), int))}
        best = 1
        for count in range(2, min(MOST, len(points) // SMALLEST) + 1):
            if count > best + 3:
                break
            labels = mixture(count, known).predict(points)
            if np.bincount(labels, minlength=count).min() >= SMALLEST:
                tried[count] = held_out(count), labels
                best = max(tried, key=lambda count: tried[count][0].mean())
    losses = {count: tried[best][0] - scores for count, (scores, _) in tried.items()}
    chosen = min(count for count, loss in losses.items() if loss.mean() <= loss.std() / np.sqrt(len(loss)))
    labels = tried[chosen][1]
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def discriminants(
    design: Design, frames: Sequence[Frame], centroids: np.ndarray, labels: np.ndarray
) -> list[Linear]:
    """One for each frame. Their evidence is tempered by the one factor that best predicts held-out labels."""
    count = labels.max() + 1
    if count < 2:
        return [Linear(np.zeros((len(frames[0].covariance), count)), np.zeros(count))] * len(frames)
    checked = np.zeros(len(labels), bool)
    checked[design.sample(SAMPLE)] = True
    fitted, loss = [], np.zeros(len(_SHARPNESS))
    for frame, training in zip(frames, design.training(), strict=True):
        points = frame.project(centroids)
        known = training & (labels >= 0)
        sizes = np.bincount(labels[known], minlength=count)
        evidence, share = _evidence(points[known], labels[known], sizes), np.log(sizes + 0.1)
        fitted.append((evidence, share))
        held = ~training & checked & (labels >= 0) & (sizes[labels] > 0)
        odds = _SHARPNESS[:, None, None] * evidence(points[held]) + share
        loss -= np.log(np.maximum(softmax(odds)[:, np.arange(held.sum()), labels[held]], 1e-6)).sum(1)
    sharpness = _SHARPNESS[loss.argmin()]
    return [Linear(sharpness * each.weights, sharpness * each.bias + share) for each, share in fitted]


def _evidence(points: np.ndarray, labels: np.ndarray, sizes: np.ndarray) -> Linear:
    """A linear discriminant whose covariance is shrunk as Ledoit and Wolf propose."""
    from sklearn.covariance import ledoit_wolf

    size, classes = points.shape[1], int((sizes > 0).sum())
    if len(points) < 2:
        return Linear(np.zeros((size, len(sizes))), np.zeros(len(sizes)))
    means = np.zeros((len(sizes), size))
    np.add.at(means, labels, points / sizes[labels, None])
    freedom = len(points) - classes
    residuals = (points - means[labels]) * np.sqrt(len(points) / freedom) if freedom > 1 else points
    covariance = ledoit_wolf(residuals, assume_centered=True)[0]
    covariance += (1e-3 * np.trace(covariance) / size + 1e-12) * np.eye(size)
    weights = np.linalg.solve(covariance, means.T)
    return Linear(weights, -np.vecdot(means, weights.T) / 2)
