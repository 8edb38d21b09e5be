"""The page's sliders and the fields of its upload form, as a spec calls for them."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from aesml_compiler.ir import Spec
from aesml_runtime.mediate.policy import Policy

OFFERED = ("divergence", "coherence", "trajectory")
"""A member may take up a channel that it does not yet weight."""


class Slider(NamedTuple):
    value: float
    low: float
    high: float
    step: float


class Voice(NamedTuple):
    """A member or a panel. One that is fitted has no weights to move."""

    name: str
    credence: Slider
    weights: dict[str, Slider]
    unused: dict[str, Slider]


def voices(spec: Spec) -> list[Voice]:
    audience = spec.audience
    credences = {name: float(voice.credence) for name, voice in (audience.members | audience.panels).items()}
    most, step = _reach(2 * credence for credence in credences.values())
    found = []
    for name, credence in credences.items():
        written = audience.members[name].weights if name in audience.members else {}
        reach, fine = _reach(map(float, written.values()))
        weights = {key: Slider(float(weight), -reach, reach, fine) for key, weight in written.items()}
        unused = {key: Slider(0, -reach, reach, fine) for key in OFFERED if written and key not in written}
        found.append(Voice(name, Slider(credence, step, most, step), weights, unused))
    return found


def threshold(spec: Spec) -> Slider:
    value = spec.norms.threshold
    return Slider(value, math.floor(value - 1), math.ceil(value + 1), 0.01)


def tolerance(spec: Spec) -> Slider:
    return Slider(spec.audience.tolerance, 0, math.floor(spec.audience.tolerance + 1), 0.01)


def priority(policy: Policy) -> list[str]:
    """The order that the records use for `lexicographic`, whichever rule is declared."""
    return [policy.members[seat].name for seat in policy.voting.priority]


def fields(spec: Spec) -> dict[str, str]:
    """The columns to ask for with an upload, and the header that each must be sent under."""
    columns = sorted(
        spec.kept_columns() - {"id", "path"}, key=lambda c: (c not in spec.candidate_columns(), c)
    )
    if not spec.ethics.blind and "title" not in (*spec.ethics.private, *columns):
        columns.insert(0, "title")
    return {column: spec.corpus.columns.get(column, column) for column in columns}


def _reach(values: Iterable[float]) -> tuple[float, float]:
    """The power of ten that holds the values, and a hundredth of it."""
    reach = 10.0 ** math.ceil(math.log10(max(map(abs, values), default=0) or 1))
    return reach, reach / 100
