"""Each feature's mean and spread over the corpus, as functions of a work's length."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from aesml_runtime.discover.clouds import SHORTEST
from aesml_runtime.discover.design import FEWEST_WORKS

SAMPLE = 1024
EXCERPTS = 256
"""A small corpus gives several excerpts a work, up to about this many a rung."""
RATIO = 1.5


def rungs_for(lengths: np.ndarray) -> np.ndarray:
    """Lengths up to the greatest that a tenth of the works, and at least 12, reach."""
    top = np.sort(lengths)[-max(FEWEST_WORKS, len(lengths) // 10)]
    count = int(np.ceil(np.log(top / SHORTEST) / np.log(RATIO))) + 1
    return np.unique(np.geomspace(SHORTEST, top, count).round().astype(int))


def starts_for(hashes: list[str]) -> np.ndarray:
    """(works, excerpts) where in each work its excerpts lie, from 0 to 1, shifted by its content."""
    each = min(6, -(-EXCERPTS // len(hashes)))
    shifts = np.array([int(content[-8:], 16) / 16**8 for content in hashes])
    return (np.arange(each) + shifts[:, None]) / each


@dataclass(frozen=True, eq=False)
class Ladder:
    rungs: np.ndarray
    table: np.ndarray
    """(rungs, 3, F) the mean; the log of the spread; and the share of a stratum's offset that shows."""

    def at(self, units: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(n, F) mean, spread and share of the offset: linear in log N, and continued past the ends."""
        if len(self.rungs) == 1:
            rows = self.table[np.zeros(len(units), int)]
        else:
            below = self.rungs[1:-1].searchsorted(units)
            low, high = self.rungs[below], self.rungs[below + 1]
            along = (np.log(units / low) / np.log(high / low))[:, None, None]
            rows = self.table[below] * (1 - along) + self.table[below + 1] * along
        return rows[:, 0], np.exp(rows[:, 1]), rows[:, 2]

    def z(self, units: np.ndarray, scaled: np.ndarray) -> np.ndarray:
        mean, spread, _ = self.at(units)
        return (scaled - mean) / spread

    @staticmethod
    def fit(rungs: np.ndarray, excerpts: np.ndarray, floors: np.ndarray) -> Ladder:
        """From (works, excerpts, rungs, F) values, NaN past a work's length, and (rungs, F) least spreads.

        The long works that reach a high rung need not be typical. So each rung is regressed on the one
        below, among the excerpts that reach both, and corrected by how those differ there from all.
        This is the maximum-likelihood estimate for data that go missing monotonely.
        """
        chains = excerpts.reshape(-1, *excerpts.shape[2:])
        table = np.ones((len(rungs), 3, chains.shape[2]))
        mean, variance = moments(chains[:, 0])
        table[0, :2] = mean, variance
        for rung in range(1, len(rungs)):
            missing = chains[:, rung - 1 : rung + 1].sum(1) * 0
            low, high = chains[:, rung - 1] + missing, chains[:, rung] + missing
            (low_mean, low_variance), (high_mean, high_variance) = moments(low), moments(high)
            covariance = (moments(low + high)[1] - low_variance - high_variance) / 2
            slope = np.clip(covariance / np.maximum(low_variance, 1e-24), 0, 2)
            mean = high_mean + slope * (mean - low_mean)
            variance = np.maximum(high_variance + slope**2 * (variance - low_variance), high_variance / 2)
            table[rung, :2] = mean, variance
        spread = np.sqrt(table[:, 1])
        table[:, 1] = np.log(np.maximum(spread, np.maximum(floors, 0.01 * spread.max(0) + 1e-12)))
        return Ladder(rungs, table)

    def anchored(self, units: np.ndarray, scaled: np.ndarray) -> Ladder:
        """Shifted and stretched so that the corpus's whole works have mean 0 and spread 1."""
        mean, variance = moments(self.z(units, scaled))
        table = self.table.copy()
        table[:, 0] += mean * np.exp(table[:, 1])
        table[:, 1] += np.log(np.clip(variance, 0.25, None)) / 2
        return Ladder(self.rungs, table)

    def with_shares(self, excerpts: np.ndarray, whole: np.ndarray, offsets: np.ndarray) -> Ladder:
        """Strata differ less in z between short works, whose spread is mostly noise. From the sampled works'
        excerpts, whole z and (works, F) stratum offsets. Where strata hardly differ, the share is near 1."""
        z = (excerpts - self.table[:, 0]) / np.exp(self.table[:, 1])
        reached = np.isfinite(z).mean(1)
        shown = np.einsum("wrf,wf->rf", np.nan_to_num(z).mean(1), offsets)
        full = np.einsum("wrf,wf->rf", reached, np.nan_to_num(whole) * offsets)
        table = self.table.copy()
        table[:, 2] = np.clip((shown + 2) / (np.maximum(full, 0) + 2), 0, 1.5)
        return Ladder(self.rungs, table)


def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and variance (ddof 1) over what is not NaN; 0 where too little is."""
    present = ~np.isnan(values)
    count = present.sum(0)
    mean = np.where(present, values, 0).sum(0) / np.maximum(count, 1)
    return mean, np.square(np.where(present, values - mean, 0)).sum(0) / np.maximum(count - 1, 1)
