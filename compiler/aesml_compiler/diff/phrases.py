"""Values and their changes, in words."""

from fractions import Fraction
from typing import Any

from aesml_compiler.ir import Apply, Axis, Constant, Name, Panel, Quota, Rule, Side, Test
from aesml_compiler.printer import show


def plain(value: Any) -> Any:
    """As JSON data, with expressions as a spec writes them."""
    if isinstance(value, Apply | Name | Constant):
        return show(value)
    if isinstance(value, Fraction):
        return int(value) if value.denominator == 1 else float(value)
    if isinstance(value, tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if hasattr(value, "model_copy"):
        return {key: plain(item) for key, item in value if key != "origin"}
    return value


def shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, int | float | Fraction):
        return repr(plain(value)).removesuffix(".0")
    if isinstance(value, tuple):
        return ", ".join(map(shown, value))
    if isinstance(value, Apply | Name | Constant):
        return f"`{show(value)}`"
    return f"“{value}”"


def changed(subject: str, old: Any, new: Any) -> str:
    subject = subject[0].upper() + subject[1:]
    if old is None or old in ((), ""):
        return f"{subject} is set to {shown(new)}"
    if new is None or new in ((), ""):
        return f"{subject} is removed (it was {shown(old)})"
    numbers = not isinstance(old, bool) and isinstance(old, int | float | Fraction)
    verb = ("rises" if new > old else "falls") if numbers else "changes"
    return f"{subject} {verb} from {shown(old)} to {shown(new)}"


def moved(old: Fraction, new: Fraction) -> str:
    """`rises from 33% to 50%`, with as many decimals as it takes to tell the two apart."""
    digits = next((d for d in range(9) if percent(old, d) != percent(new, d)), 9)
    return f"{'rises' if new > old else 'falls'} from {percent(old, digits)} to {percent(new, digits)}"


def percent(share: Fraction, digits: int = 0) -> str:
    return f"{float(share):z.{digits}%}"


def possessive(name: str) -> str:
    return f"{name}'" if name.endswith("s") else f"{name}'s"


def does(role: str) -> str:
    verb, _, rest = role.partition(" ")
    return f"{verb}s {rest}"


def described(block: Any) -> str:
    """What a named block does, as it would follow `to`."""
    if isinstance(block, Rule):
        verb = "refer" if block.kind == "referral" else "reject"
        return f"{verb} a work {'unless' if block.kind == 'obligation' else 'when'} {shown(block.condition)}"
    if isinstance(block, Quota):
        bounds = (("at least", block.at_least), ("at most", block.at_most))
        limit = " and ".join(f"{words} {shown(bound)}" for words, bound in bounds if bound is not None)
        if block.total:
            return f"select works whose `work.{block.total}` totals {limit}"
        return f"select {limit} " + (
            f"for each `work.{block.per}`" if block.per else f"where {shown(block.where)}"
        )
    if isinstance(block, Axis):
        return f"run from {_side(block.away)} toward {_side(block.toward)}"
    if isinstance(block, Panel):
        return f"fit {block.clusters} members from {shown(block.ratings)}"
    if isinstance(block, Test):
        given = tuple(Apply(op="==", args=(one.name, Constant(value=one.value))) for one in block.given)
        return f"expect {shown(block.expect)} of {shown(block.work or given) or 'a typical work'}"
    return f"hold the works where {shown(block)}"


def _side(side: Side | None) -> str:
    return "the rest of the corpus" if side is None else shown(side.where or side.examples)
