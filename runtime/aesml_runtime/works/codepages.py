"""The text of a CSV file, which does not say what code page it was saved in."""

import re
from typing import NamedTuple

from aesml_runtime.works.files import decode

_ACCENTED = re.compile(rb"(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][^\s,;]*")
_NOT_WESTERN = re.compile(
    r"""[a-z][a-ln-zà-ÿ][¹³¿¾¥£¯] | [a-z][¹³¿¾º][a-z]{2} | [£¯¥¼][aeiouyó][a-zà-ÿ]  # a sign as a letter
    | ñ(?![aeiouáéíóú]) | [aeiouáí][øæ] | ø[áí] | [ìù][a-zà-ÿš] | [èÈò][aeiouáíkš] | [a-zšž]{2}iè\b
    | ã[b-df-np-rt-z] | õ\b | ^(?!.*(?:[áéíóúæ]|ður|Guð)).*[ðþýÐÞÝ]  # not where it looks Icelandic
    | [^\0-\x7f]{4} | \ufffd""",
    re.VERBOSE,
)
"""What other code pages' letters become in Windows-1252: `Micha³`, `Dvoøák`, `Yýldýz`."""
_CONVINCING = 3


class Reading(NamedTuple):
    text: str
    doubted: str | None = None
    """A word of the text that may be misread."""


def read(data: bytes) -> Reading:
    """chardet is shown only the accented words, which a table's ids and paths would drown.

    It then knows other code pages well, but often takes Windows-1252 for one (`Muñoz` for `Muńoz`), so it
    is believed only if several words make no sense in Windows-1252."""
    if data.isascii() or b"\0" in data[:100]:  # UTF-16 cannot be cut into words as bytes
        return Reading(decode(data))
    words = list(dict.fromkeys(found[0] for found in _ACCENTED.finditer(data)))
    text = decode(data, b" ".join(words))
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        western = data.decode("cp1252", "replace")
        odd = list(filter(_NOT_WESTERN.search, (word.decode("cp1252", "replace") for word in words)))
        if text != western and len(odd) < _CONVINCING:
            return Reading(western, odd[0] if odd else None)
    return Reading(text)
