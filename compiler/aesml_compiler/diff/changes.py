"""The changes between two specs. Each comparison is a function of the two, named in `COMPARISONS`."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from aesml_compiler import features
from aesml_compiler.diff.phrases import changed, described, does, moved, percent, plain, possessive, shown
from aesml_compiler.diff.result import GRADES, Change, Grade
from aesml_compiler.diff.settings import CHOICES, SETTINGS
from aesml_compiler.ir import Member, Panel, Spec
from aesml_compiler.meaning import aligned, blocks, form, measured_columns

SECTIONS: dict[str, tuple[Grade, str]] = {
    "corpus.priors": ("manifold", "prior"),
    "channels.axes": ("manifold", "axis"),
    "audience.members": ("verdict", "member"),
    "audience.panels": ("verdict", "panel"),
    "norms.rules": ("verdict", "rule"),
    "norms.quotas": ("verdict", "quota"),
    "tests": ("wording", "test"),
}


def changes(old: Spec, new: Spec) -> list[Change]:
    """Gravest first. What changes no meaning (layout, order, a common scale) is not listed."""
    old, renames = aligned(old, new)
    found = [change for compare in COMPARISONS for change in compare(old, new)]
    for section, was, now in renames:
        noun = _noun(section, blocks(new, section)[now])
        found.append(Change(f"{section}.{now}", was, now, "wording", f"The {noun} {was} is renamed {now}"))
    return sorted(found, key=lambda change: -GRADES.index(change.grade))


def _change(path: str, old: Any, new: Any, grade: Grade, text: str) -> Change:
    return Change(path, plain(old), plain(new), grade, text)


def _noun(section: str, block: Any) -> str:
    return block.kind if section == "norms.rules" else SECTIONS[section][1]


def _settings(old: Spec, new: Spec) -> Iterator[Change]:
    for path, (grade, subject) in SETTINGS.items():
        was, now = blocks(old, path), blocks(new, path)
        if (was == now) if path == "audience.priority" else (form(was) == form(now)):
            continue
        text = changed(subject, was, now)
        if path in ("audience.aggregate", "norms.compare"):
            text = f"{subject.capitalize()} changes from {CHOICES[was]} (`{was}`) to {CHOICES[now]} (`{now}`)"
        yield _change(path, was, now, grade, text)


def _columns(old: Spec, new: Spec) -> Iterator[Change]:
    measured = measured_columns(old) | measured_columns(new)
    for column in sorted(old.corpus.columns.keys() | new.corpus.columns.keys()):
        was, now = old.corpus.columns.get(column), new.corpus.columns.get(column)
        if was != now:
            text = changed(f"the catalogue's header for `work.{column}`", was, now)
            yield _change(
                f"corpus.columns.{column}", was, now, "manifold" if column in measured else "verdict", text
            )


def _blocks(old: Spec, new: Spec) -> Iterator[Change]:
    for section, (grade, _) in SECTIONS.items():
        before, after = blocks(old, section), blocks(new, section)
        for name in sorted(before.keys() | after.keys()):
            path, was, now = f"{section}.{name}", before.get(name), after.get(name)
            noun = _noun(section, now if was is None else was)
            if was is None:
                yield _change(path, was, now, grade, f"A new {noun}, {name}, {does(_role(new, name, now))}")
            elif now is None:
                yield _change(
                    path, was, now, grade, f"The {noun} {name} is removed; it used to {_role(old, name, was)}"
                )
            elif isinstance(now, Member):
                yield from _member(path, name, was, now)
            else:
                yield from _block(path, f"{noun} {name}", was, now, grade)


def _block(path: str, title: str, was: Any, now: Any, grade: Grade) -> Iterator[Change]:
    text = f"The {title} now {does(described(now))}; it used to {described(was)}"
    if not path.startswith(("norms.", "audience.")):
        if form(was) != form(now):
            yield _change(path, was, now, grade, text)
        return
    keys = [
        key
        for key, value in now
        if key not in ("origin", "credence") and form(value) != form(getattr(was, key))
    ]
    if "because" in keys:
        keys.remove("because")
        reason = changed(f"the reason given for the {title}", was.because, now.because)
        yield Change(f"{path}.because", was.because, now.because, "wording", reason)
    if len(keys) == 1:
        yield _change(f"{path}.{keys[0]}", getattr(was, keys[0]), getattr(now, keys[0]), grade, text)
    elif keys:
        yield _change(path, was, now, grade, text)


def _role(spec: Spec, name: str, block: Any) -> str:
    if not isinstance(block, Member | Panel):
        return described(block)
    if isinstance(block, Panel):
        role = described(block)
    elif block.ratings:
        role = f"follow the ratings in {shown(block.ratings)}"
    else:
        role = "weight " + ", ".join(
            f"`{key}` {percent(weight)}" for key, weight in block.normalised().items()
        )
    return f"{role}, with {percent(_shares(spec)[name])} of the vote" if _votes(spec) else role


def _member(path: str, name: str, was: Member, now: Member) -> Iterator[Change]:
    whose, before, after = possessive(name), was.normalised(), now.normalised()
    respelled = was.covector() == now.covector()
    shifts = {
        key: (before.get(key, Fraction()), after.get(key, Fraction())) for key in sorted(before | after)
    }
    for key, (start, end) in sorted(shifts.items(), key=lambda shift: -abs(shift[1][1] - shift[1][0])):
        if start != end:
            side, shift = (
                ("on", moved(start, end)) if max(start, end) > 0 else ("against", moved(-start, -end))
            )
            text = f"{whose} weight {side} `{key}` ({features.words(key)}) {shift}"
            text += ", though the weights come to the same" if respelled else ""
            yield _change(f"{path}.weights.{key}", start, end, "wording" if respelled else "verdict", text)
    for key, subject in (
        ("ratings", f"{whose} table of ratings"),
        ("recuse", f"{whose} condition for recusal"),
    ):
        start, end = getattr(was, key), getattr(now, key)
        if form(start) != form(end):
            yield _change(f"{path}.{key}", start, end, "verdict", changed(subject, start, end))


def _credences(old: Spec, new: Spec) -> Iterator[Change]:
    before, after = _shares(old), _shares(new)
    counts = _votes(old) or _votes(new)
    for section in ("audience.members", "audience.panels"):
        for name, now in blocks(new, section).items():
            was = blocks(old, section).get(name)
            if was and was.credence != now.credence and before[name] != after[name]:
                text = f"{possessive(name)} share of the vote {moved(before[name], after[name])}"
                text += "" if counts else f", which `{new.audience.aggregate}` does not count"
                grade: Grade = "verdict" if counts else "wording"
                yield _change(f"{section}.{name}.credence", was.credence, now.credence, grade, text)


def _shares(spec: Spec) -> dict[str, Fraction]:
    voters: dict[str, Member | Panel] = {**spec.audience.members, **spec.audience.panels}
    total = sum(voter.credence for voter in voters.values())
    return {name: voter.credence / total for name, voter in voters.items()}


def _votes(spec: Spec) -> bool:
    """Whether credence counts."""
    return spec.audience.aggregate in ("summative", "majority")


COMPARISONS = (_settings, _columns, _credences, _blocks)
