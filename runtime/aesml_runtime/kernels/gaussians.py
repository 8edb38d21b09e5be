"""The divergence channel: a work's Gaussian against a prior, from one eigendecomposition."""

from typing import NamedTuple

import numpy as np

from aesml_runtime.kernels.chernoff import gaps
from aesml_runtime.kernels.frame import Gaussian
from aesml_runtime.kernels.jackknife import KEPT, Estimates, blocks, noise_of

NAMES = (
    "kl", "bhattacharyya", "hellinger", "mahal_mean", "tv", "js",
    "kl_reverse", "fisher_cov", "total_variance", "log_det",
)  # fmt: skip
_KL, _B, _HELLINGER, _MAHAL, _TV, _JS, _REVERSE, _FISHER, _TOTAL, _LOG_DET = range(len(NAMES))
_GAPS = slice(_TV, _JS + 1)
_BOUNDS = np.array([1, np.log(2)])
_TINY = 1e-12


class Spread(NamedTuple):
    """Replicates of works' first two moments in the basis."""

    length: int
    mean: np.ndarray
    """(B, 9, K)"""
    covariance: np.ndarray
    """(B, 9, K, K)"""

    @staticmethod
    def of(centred: np.ndarray, mean: np.ndarray) -> "Spread":
        """From (B, N, K) centred points and the (B, 1, K) means that were taken off."""
        count, length, size = centred.shape
        kept = blocks(length)
        padded = np.concatenate([centred, np.zeros((count, 1, size))], 1).take(kept.padded, 1)
        scatter = (padded.mT @ padded).reshape(count, -1, size * size)
        counts = kept.counts[:, None]
        moved = kept.units @ centred / counts
        covariance = ((KEPT / (counts - 1)) @ scatter).reshape(count, -1, size, size)
        covariance -= moved[..., :, None] * (moved * (counts / (counts - 1)))[..., None, :]
        return Spread(length, mean + moved, covariance)

    @property
    def trust(self) -> float:
        """The weight of the work's own covariance in S = ((N - 1) cov + K I) / (N - 1 + K)."""
        return (self.length - 1) / (self.length - 1 + self.mean.shape[-1])


def against(spread: Spread, priors: Gaussian) -> Estimates:
    """(B, P, 10) features against (P,) priors, or against (B, P) that differ by work.

    Deleting a block moves the mean and covariance exactly, and the features follow to first order:
    nine decompositions and quadratures would cost more than all the other features together.
    """
    whitener, trust = priors.whitener, spread.trust
    own, rotation = np.linalg.eigh(whitener.mT @ spread.covariance[:, :1] @ whitener)
    variances = trust * np.maximum(own, 0) + (1 - trust)
    turn = whitener @ rotation
    means = (spread.mean[:, None] - priors.mean[..., None, :]) @ turn
    covariances = (turn.mT * trust)[:, :, None] @ spread.covariance[:, None, 1:] @ turn[:, :, None]
    return _features(variances, means[:, :, 0], means[:, :, 1:], covariances)


def divergences(
    mean: np.ndarray, covariance: np.ndarray, prior_mean: np.ndarray, prior_covariance: np.ndarray
) -> dict[str, float]:
    """Each feature of the divergence channel, for one Gaussian against another."""
    prior = Gaussian.of(np.atleast_1d(prior_mean), np.atleast_2d(prior_covariance))
    variances, rotation = np.linalg.eigh(prior.whitener.T @ np.atleast_2d(covariance) @ prior.whitener)
    offset = (mean - prior.mean) @ prior.whitener @ rotation
    still = np.zeros((KEPT.shape[1], len(offset), len(offset)))
    found = _features(np.maximum(variances, _TINY), offset, still[:, 0], still)
    return dict(zip(NAMES, found.value.tolist(), strict=True))


def _features(l: np.ndarray, d: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> Estimates:  # noqa: E741
    """From (..., K) eigenvalues l and the mean d in their basis, and in that basis the (..., 8, K) means
    and (..., 8, K, K) covariances without each block, which are needed only up to a constant.

    kl            = sum(l - 1 - ln l + d^2) / 2
    bhattacharyya = sum(d^2 / (4 (1 + l)) + ln((1 + l) / (2 sqrt l)) / 2)
    hellinger     = sqrt(1 - exp(-bhattacharyya))
    kl_reverse    = sum(1 / l - 1 + ln l + d^2 / l) / 2
    fisher_cov    = sqrt(sum(ln^2 l))
    """
    log, inverse, blend, squares = np.log(l), 1 / l, 1 / (1 + l), d * d
    pulls = np.stack([d * blend, d * inverse], -2)
    gap = gaps(l, d)

    # First each feature's "size", whose logarithm is its scale, and the size's gradients.
    terms, by_mean, by_variance = np.zeros((3, len(NAMES), *l.shape))
    terms[_KL], by_mean[_KL], by_variance[_KL] = (l - 1 - log + squares) / 2, d, (1 - inverse) / 2
    terms[_B] = (squares * blend - log) / 4 - np.log(2 * blend) / 2
    by_mean[_B], by_variance[_B] = pulls[..., 0, :] / 2, blend / 2 - inverse / 4
    terms[_MAHAL], by_mean[_MAHAL] = squares, d
    terms[_REVERSE] = ((1 + squares) * inverse - 1 + log) / 2
    by_mean[_REVERSE], by_variance[_REVERSE] = pulls[..., 1, :], inverse * (1 - inverse) / 2
    terms[_FISHER], by_variance[_FISHER] = log * log, log * inverse
    terms[_TOTAL], by_variance[_TOTAL] = l, 1
    terms[_LOG_DET], by_variance[_LOG_DET] = log, inverse
    last = (*range(1, l.ndim), 0, l.ndim)
    size, by_mean, by_variance = (
        terms.transpose(last).sum(-1),
        by_mean.transpose(last),
        by_variance.transpose(last),
    )
    size[..., _GAPS], by_mean[..., _GAPS, :], by_variance[..., _GAPS, :] = (
        -gap.log,
        -gap.by_mean,
        -gap.by_variance,
    )
    log_det = size[..., _LOG_DET].copy()
    size = np.maximum(size, 0)

    moved = np.vecdot(means[..., None, :], by_mean[..., None, :, :])
    moved += np.vecdot(covariances.diagonal(0, -2, -1).copy()[..., None, :], by_variance[..., None, :, :])
    bent = np.vecdot(pulls[..., None, :, :] @ covariances, pulls[..., None, :, :])
    moved[..., _B] -= bent[..., 0] / 4
    moved[..., _REVERSE] -= bent[..., 1] / 2
    flat = covariances.reshape(*covariances.shape[:-2], -1)
    moved[..., _GAPS] -= flat @ gap.by_covariance.reshape(*l.shape[:-1], 2, -1).mT

    roots = np.s_[..., _MAHAL :: _FISHER - _MAHAL]  # those two are the roots of their sums
    size[roots] = np.sqrt(size[roots])
    moved[roots] /= np.maximum(size[roots], _TINY)[..., None, :]

    # A bounded feature's size is minus the log of its relative distance from the bound.
    overlap = np.exp(-size[..., _B])
    hellinger = np.sqrt(-np.expm1(-size[..., _B]))
    size[..., _HELLINGER] = size[..., _B] + np.log1p(hellinger)
    gain = (1 + hellinger) / np.maximum(2 * hellinger, _TINY)
    moved[..., _HELLINGER] = moved[..., _B] * gain[..., None]

    value = size.copy()
    value[..., _HELLINGER], value[..., _GAPS] = hellinger, -np.expm1(gap.log) * _BOUNDS
    size = np.maximum(size, _TINY)
    size[..., _LOG_DET] = 1
    scaled, slope = np.log(size), size.copy()
    slope[..., _HELLINGER] *= overlap / (1 + hellinger)
    slope[..., _GAPS] *= np.exp(gap.log) * _BOUNDS
    value[..., _LOG_DET] = scaled[..., _LOG_DET] = log_det
    return Estimates(value, scaled, noise_of(moved) / size[..., None, :], slope)
