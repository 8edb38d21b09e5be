"""The members of an audience, and what a build keeps of those who were fitted."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np
from pydantic import Field

from aesml_compiler.ir import Expression, Node


class Taste(Node):
    """A covector fitted from ratings."""

    weights: dict[str, float]
    """By feature; their absolute values sum to 1."""
    correlation: float
    """Between held-out ratings and scores, with no group on both sides of a split."""
    works: int
    raters: int = 1


class Fitted(Node):
    members: dict[str, Taste] = Field(default_factory=dict)
    panels: dict[str, tuple[Taste, ...]] = Field(default_factory=dict)
    """Largest first."""


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    credence: Fraction
    covector: np.ndarray
    origin: Literal["declared", "fitted"]
    correlation: float | None = None
    recuse: Expression | None = None
    panel: str | None = None
