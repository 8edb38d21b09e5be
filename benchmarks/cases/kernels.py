"""Features with standard errors, against a plain NumPy and SciPy transcription without them."""

import numpy as np

from aesml_runtime.kernels import FEATURES, Frame, measure
from benchmarks import plain_features
from benchmarks.bench import Figure, timed

HELD = 1000
"""Clips in memory at once. Each pass over them is computed afresh."""


def clouds(seed, count, units, dimensions):
    """Works with their own centres, on a spectrum that decays as an encoder's does."""
    random = np.random.default_rng(seed)
    works = random.standard_normal((count, units, dimensions), np.float32)
    works += 0.6 * random.standard_normal((count, 1, dimensions), np.float32)
    works *= np.arange(1, dimensions + 1, dtype=np.float32) ** -0.5
    return works + np.float32(0.05)


def figure(count, units, dimensions, basis, target):
    corpus = list(clouds(0, 40, 64, dimensions))
    frame = Frame.fit(corpus, basis)
    plain = plain_features.fit(corpus, basis)._replace(radius=frame.radius)
    works, passes = clouds(1, min(count, HELD), units, dimensions), -(-count // HELD)
    repeats = 3 if count == 1 else 1

    def ours():
        for _ in range(passes):
            found = measure(works, frame)
        return found.value, found.se

    def theirs():
        for _ in range(passes):
            found = [plain_features.features(work, plain) for work in works]
        return [[each[name] for name in FEATURES] for each in found]

    (seconds, (values, _)), (baseline, expected) = timed(ours, repeats), timed(theirs, repeats)
    tolerance = np.where(
        np.array(FEATURES) == "recur_rate", 1.5 / (units - 8), 1e-3
    )  # one unit on the radius
    if not np.isclose(values, expected, rtol=1e-3, atol=tolerance).all():
        raise AssertionError("the kernels and the plain transcription disagree")
    shape = f"{units:,} x {dimensions:,}, K = {basis}"
    name = f"Features of {count:,} clips of {shape}" if count > 1 else f"Features of {shape}"
    return Figure(name, seconds, baseline=baseline, target=target)


def run(bench):
    yield figure(1, 1500 if bench.quick else 7400, 768, 128, target=None if bench.quick else 8)
    yield figure(100 if bench.quick else 25_000, 45, 1024, 32, target=2)
