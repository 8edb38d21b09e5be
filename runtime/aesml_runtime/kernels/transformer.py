"""The features as a scikit-learn transformer."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from aesml_runtime.kernels.frame import Frame
from aesml_runtime.kernels.measurement import FEATURES, measure


class CloudFeatures(TransformerMixin, BaseEstimator):
    """Turns a sequence of (N, d) clouds, of any lengths, into one row of `FEATURES` each.

    The values are raw: many of them vary with N. With `errors`, each one's standard error follows.
    """

    def __init__(self, basis: int = 32, errors: bool = False) -> None:
        self.basis = basis
        self.errors = errors

    def fit(self, X: Sequence[np.ndarray], y: object = None) -> Self:
        self.frame_ = Frame.fit(list(X), self.basis)
        return self

    def transform(self, X: Sequence[np.ndarray]) -> np.ndarray:
        check_is_fitted(self)
        clouds = [np.asarray(cloud) for cloud in X]
        alike = defaultdict(list)
        for index, cloud in enumerate(clouds):
            alike[cloud.shape, cloud.dtype].append(index)
        table = np.empty((len(clouds), len(self.get_feature_names_out())))
        for indices in alike.values():
            for start in range(0, len(indices), 64):
                some = indices[start : start + 64]
                found = measure(np.stack([clouds[i] for i in some]), self.frame_)
                table[some] = np.hstack([found.value, found.se]) if self.errors else found.value
        return table

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        return np.array([*FEATURES, *(f"se.{name}" for name in FEATURES if self.errors)], dtype=object)
