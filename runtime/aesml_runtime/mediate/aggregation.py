"""The four rules by which members' scores become one. Arrays are (..., members)."""

from collections.abc import Sequence
from fractions import Fraction
from math import lcm

import numpy as np

from aesml_compiler.ir import Aggregate


class Voting:
    def __init__(
        self, credence: Sequence[Fraction], priority: Sequence[int], threshold: float, tolerance: float
    ) -> None:
        self.credence = np.array([float(share / sum(credence)) for share in credence])
        # Whole votes, so that 0.1 + 0.2 is not a majority over 0.3.
        unit = lcm(*(share.denominator for share in credence))
        votes = [int(share * unit) for share in credence]
        self.votes = np.array(votes, np.int64 if sum(votes) < 2**62 else object)
        self.priority = np.array(priority, np.intp)
        self.threshold = threshold
        self.tolerance = tolerance

    def shares(self, rule: Aggregate, scores: np.ndarray, sitting: np.ndarray) -> np.ndarray:
        """Each member's part in the score. They sum to 1, or to 0 where nobody who counts is sitting."""
        if rule == "summative":
            credence = self.credence * sitting
            return credence / np.maximum(credence.sum(-1, keepdims=True), 1e-300)
        deciding = getattr(self, f"_{rule}")(scores, sitting)
        return (sitting & (np.arange(scores.shape[-1]) == deciding[..., None])).astype(float)

    def score(self, rule: Aggregate, scores: np.ndarray, sitting: np.ndarray) -> np.ndarray:
        return combined(self.shares(rule, scores, sitting), scores)

    def _rawlsian(self, scores: np.ndarray, sitting: np.ndarray) -> np.ndarray:
        return np.where(sitting, scores, np.inf).argmin(-1)

    def _majority(self, scores: np.ndarray, sitting: np.ndarray) -> np.ndarray:
        order = np.where(sitting, -scores, np.inf).argsort(-1, kind="stable")
        reached = _along(self.votes * sitting, order).cumsum(-1)
        return _along(order, (2 * reached > reached[..., -1:]).argmax(-1)[..., None])[..., 0]

    def _lexicographic(self, scores: np.ndarray, sitting: np.ndarray) -> np.ndarray:
        present = sitting[..., self.priority]
        firm = present & (np.abs(scores[..., self.priority] - self.threshold) > self.tolerance + 1e-14)
        last = len(self.priority) - 1 - present[..., ::-1].argmax(-1)
        return self.priority[np.where(firm.any(-1), firm.argmax(-1), last)]

    def bands(self, scores: np.ndarray, sitting: np.ndarray) -> np.ndarray:
        """The keys by which `lexicographic` ranks, weightiest first. A recused member is indifferent."""
        keys = np.where(sitting, scores - self.threshold, 0.0)[..., self.priority]
        if self.tolerance:
            keys[..., :-1] = np.floor(snapped(keys[..., :-1] / self.tolerance))
        return keys


def combined(shares: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.where(shares.any(-1), snapped(np.vecdot(shares, scores)), np.nan)


def snapped(values: np.ndarray) -> np.ndarray:
    """A value within rounding of a short decimal becomes it, so that six sixths reach a threshold of 1."""
    short = np.rint(values * 1e9) / 1e9
    return np.where(np.abs(values - short) < 1e-14, short, values)


def _along(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return np.take_along_axis(values, indices, -1)
