"""From the sections of a spec to its IR."""

import os
from pathlib import Path
from typing import Any

from aesml_compiler import ir
from aesml_compiler.checks import CHECKS
from aesml_compiler.reading import Reading
from aesml_compiler.sections import Entry, Section
from aesml_compiler.settings import RULES
from aesml_compiler.values import rebased

PLURALS = {
    "prior": "priors", "axis": "axes", "member": "members", "panel": "panels", "quota": "quotas",
    "test": "tests", **dict.fromkeys(RULES, "rules"),
}  # fmt: skip
UNSTATED = {
    "prohibition": "The prohibition {} applies.",
    "obligation": "The obligation {} is not met.",
    "referral": "The referral {} applies.",
}


def lower(root: Section) -> ir.Spec:
    """Raises `SpecError` with these errors and those that the files already have."""
    spec = _checked(root, set())
    # `work.a == work.b` compares numbers if either is used as one, perhaps further down the file.
    if numeric := spec.vocabulary.numeric_by_comparison():
        spec = _checked(root, spec.vocabulary.numeric | numeric)
    return ir.Spec.model_validate(_data(spec, root))


def step(kind: str, name: str) -> tuple[str, ...]:
    """What a block adds to a path in the IR."""
    return (PLURALS[kind], name) if kind in PLURALS else (kind,)


def _checked(root: Section, numeric: set[str]) -> Reading:
    spec = Reading(root, numeric)
    for check in CHECKS:
        check(spec)
    root.file.mistakes.raise_any()
    return spec


def _data(spec: Reading, section: Section) -> Any:
    data = dict(spec[section])
    for block in sorted(section.blocks.values(), key=lambda block: block.name):
        if block.kind in PLURALS:
            data.setdefault(PLURALS[block.kind], {})[block.name] = _data(spec, block)
        else:
            data[block.kind] = _data(spec, block) | ({"name": block.name} if block.name else {})
    match section.kind:
        case "corpus" if "strata" in data:
            data["strata"], data["strata_column"] = data["strata"]
        case "prior":
            return data["where"]
        case "encoder":
            data["kind"], model = data["model"]
            data["model"] = model and _model(model, section.settings["model"])
        case "axis":
            phrases = spec.of("corpus")["modality"] == "text"
            return {end: _side(values, section.settings[end], phrases) for end, values in data.items()}
        case "panel":
            data.setdefault("clusters", 1)
        case "norms":
            data["origin"] = _origin(section.settings["threshold"])
        case "prohibition" | "obligation" | "referral" as kind:
            key = "require" if kind == "obligation" else "when"
            because = data.get("because") or UNSTATED[kind].format(section.name)
            return {"kind": kind, "condition": data[key], "because": because, "origin": _origin(section)}
        case "quota" | "test":
            data["origin"] = _origin(section)
    return data


def _origin(written: Section | Entry) -> dict[str, Any]:
    return {"file": written.file.relative, "line": written.span.line}


def _model(model: str, entry: Entry) -> str:
    """An inherited model is a path only if it is written as one, or is a folder beside its spec."""
    if not entry.file.depth:
        return model
    is_folder = model.startswith(".") or os.path.isdir(Path(entry.file.source.file).parent / model)  # noqa: PTH112
    return rebased(model, entry.file) if is_folder else model


def _side(values: list[Any], entry: Entry, phrases: bool) -> dict[str, Any]:
    if not isinstance(values[0], str):
        return {"where": values[0]}
    return {"examples": values if phrases else sorted(rebased(path, entry.file) for path in values)}
