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

import numpy as np

_LINES = np.linspace(0.1, 0.9, 17)[:, None]
_POLES = np.log(_LINES * (1 - _LINES))[:, 0]


@cache
def _rule(nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Legendre in u, with t = tan(pi u / 2) / 2: the t, and each line's two rows of weights."""
    u, weights = np.polynomial.legendre.leggauss(nodes)
    t = np.tan(np.pi * (u + 1) / 4) / 2
    s = _LINES + 1j * t
    tv = weights / 2 * (0.25 + t * t) / (s * (1 - s))
    cosecant = 2j * np.exp(1j * np.pi * s) / (np.exp(2j * np.pi * s) - 1)  # sin itself would overflow
    return t, np.stack([tv, tv * cosecant * np.pi / (2 * np.log(2))], 1)


def gaps(variances: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """(..., 2) ln(1 - tv) and ln(1 - js / ln 2), from (..., K) eigenvalues l and the mean d along them."""
    size = variances.shape[-1]
    t, weights = _rule(64 if size >= 8 else 256 if size >= 4 else 1024)  # in few dimensions C decays slowly
    spread, squares = variances[..., None, :], (mean * mean)[..., None, :]
    log_det = np.log(spread).sum(-1)

    r = _LINES[:, 0]
    v = _LINES + (1 - _LINES) * spread
    on_axis = (1 - r) * log_det - (np.log(v) + _LINES * (1 - _LINES) * squares / v).sum(-1)
    line = (on_axis / 2 - _POLES).argmin(-1)

    # v = real * (1 + i tangent). Real arithmetic is several times faster than complex.
    r = _LINES[line]
    real = r[..., None] + (1 - r[..., None]) * spread
    tangent = t[:, None] * ((1 - spread) / real)
    modulus, ones, pull = tangent * tangent + 1, np.ones(size), squares / real
    log_v = np.log(real).sum(-1) + np.log(modulus) @ ones / 2 + 1j * (np.arctan(tangent) @ ones)
    over_v = np.vecdot(1 / modulus, pull) - 1j * np.vecdot(tangent / modulus, pull)
    s = r + 1j * t
    log_c = ((1 - s) * (log_det - s * over_v) - log_v) / 2

    peak = log_c[..., :1].real
    total = (weights[line] * np.exp(log_c - peak)[..., None, :]).real.sum(-1)
    return np.minimum(np.log(np.maximum(total, 1e-12)) + peak, 0)
