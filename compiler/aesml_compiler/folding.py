"""When two texts are the same. The evaluator and the proofs must agree on this."""

import unicodedata


def fold(text: str) -> str:
    """Text as it is compared: trimmed, case-folded and in NFC."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text.strip()).casefold())
