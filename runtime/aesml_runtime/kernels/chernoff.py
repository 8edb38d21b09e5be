"""Total variation and Jensen-Shannon between N(d, diag(l)) and N(0, I), without sampling.

With v = s + (1 - s) l, the Chernoff coefficient is

    ln C(s) = sum((1 - s) ln(l) / 2 - ln(v) / 2 - s (1 - s) d^2 / (2 v))

and along any line s = r + i t with 0 < r < 1, over t from 0 to infinity,

    1 - tv        = integral Re[C(s) / (s (1 - s))] dt / pi
    1 - js / ln 2 = integral Re[C(s) / (s (1 - s) sin(pi s))] dt / (2 ln 2)

The line is put near the integrand's saddle. At r = 1/2 the integrand of two far-apart Gaussians
oscillates, and the sum cancels to less than its own error.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

_LINES = np.linspace(0.1, 0.9, 17)[:, None]
_POLES = np.log(_LINES * (1 - _LINES))[:, 0]


class Gaps(NamedTuple):
    """The logarithms of 1 - tv and 1 - js / ln 2, on an axis of length 2, and their gradients."""

    log: np.ndarray
    by_mean: np.ndarray
    """(..., 2, K)"""
    by_variance: np.ndarray
    """(..., 2, K) the part of the gradient by the covariance that is diagonal."""
    by_covariance: np.ndarray
    """(..., 2, K, K) the rest of it."""


@cache
def _rule(nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Legendre in u, with t = tan(pi u / 2) / 2: the t, and each line's two rows of weights."""
    u, weights = np.polynomial.legendre.leggauss(nodes)
    t = np.tan(np.pi * (u + 1) / 4) / 2
    s = _LINES + 1j * t
    tv = weights / 2 * (0.25 + t * t) / (s * (1 - s))
    cosecant = 2j * np.exp(1j * np.pi * s) / (np.exp(2j * np.pi * s) - 1)  # sin itself would overflow
    return t, np.stack([tv, tv * cosecant * np.pi / (2 * np.log(2))], 1)


def gaps(variances: np.ndarray, mean: np.ndarray) -> Gaps:
    """From (..., K) eigenvalues l and the mean d in their basis."""
    size = variances.shape[-1]
    t, weights = _rule(64 if size >= 8 else 256)
    spread, squares = variances[..., None, :], (mean * mean)[..., None, :]
    log_det = np.log(spread).sum(-1)

    v = _LINES + (1 - _LINES) * spread
    r = _LINES[:, 0]
    on_axis = (1 - r) * log_det - np.log(v).sum(-1)
    line = ((on_axis - r * (1 - r) * (squares / v).sum(-1)) / 2 - _POLES).argmin(-1)

    r = _LINES[line]
    s = r + 1j * t
    real = r[..., None] + (1 - r[..., None]) * spread
    tangent = t[:, None] * ((1 - spread) / real)
    modulus = tangent * tangent + 1
    inverse = np.empty(tangent.shape, complex)  # 1 / v, in real arithmetic, which is several times faster
    np.divide(1 / real, modulus, out=inverse.real)
    np.multiply(inverse.real, -tangent, out=inverse.imag)
    ones = np.ones(size)
    log_v = np.log(real).sum(-1) + np.log(modulus) @ ones / 2 + 1j * (np.arctan(tangent) @ ones)
    rest, both = 1 - s, s * (1 - s)
    log_c = (rest * log_det - log_v - both * (inverse @ squares.mT)[..., 0]) / 2

    peak = log_c[..., :1].real
    terms = weights[line] * np.exp(log_c - peak)[..., None, :]
    total = np.maximum(terms.real.sum(-1), 1e-12)
    terms /= total[..., None]
    half, pull = terms * (rest / 2)[..., None, :], terms * both[..., None, :]
    coupling = (inverse.mT[..., None, :, :] * (half * both[..., None, :])[..., None, :]) @ inverse[
        ..., None, :, :
    ]
    return Gaps(
        np.minimum(np.log(total) + peak, 0),
        -(pull @ inverse).real * mean[..., None, :],
        half.real.sum(-1)[..., None] / spread - (half @ inverse).real,
        coupling.real * (mean[..., :, None] * mean[..., None, :])[..., None, :, :],
    )
