"""Features of point clouds: arrays in, arrays out.

    frame = Frame.fit(corpus, basis=32)     # a list of (N, d) arrays
    found = measure(cloud, frame)           # one (N, d) cloud, or (B, N, d) of equal length
    dict(zip(FEATURES, found.value)), found.se

The scikit-learn transformer is `aesml_runtime.kernels.transformer.CloudFeatures`.
"""

from aesml_runtime.kernels.frame import Frame, Gaussian, Moments, normalise
from aesml_runtime.kernels.gaussians import divergences
from aesml_runtime.kernels.jackknife import Estimates
from aesml_runtime.kernels.measurement import FEATURES, between, measure

__all__ = [
    "FEATURES",
    "Estimates",
    "Frame",
    "Gaussian",
    "Moments",
    "between",
    "divergences",
    "measure",
    "normalise",
]
