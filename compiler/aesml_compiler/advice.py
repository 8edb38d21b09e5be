"""The wording that messages share."""

import difflib
from collections.abc import Collection, Iterable

LISTED = 12


def near(word: str, known: Iterable[str]) -> str | None:
    """The known name that `word` is most likely a slip for."""
    folded = {name.lower(): name for name in known if abs(len(name) - len(word)) <= 8}
    matches = difflib.get_close_matches(word.lower()[:80], folded, n=1, cutoff=0.7)
    return folded[matches[0]] if matches else None


def listed(names: Collection[str], conjunction: str = "or") -> str:
    quoted = [f"`{name}`" for name in names]
    if len(quoted) > LISTED:
        quoted[LISTED - 1 :] = [f"{len(quoted) - LISTED + 1} more"]
    return f"{', '.join(quoted[:-1])} {conjunction} {quoted[-1]}" if len(quoted) > 1 else "".join(quoted)
