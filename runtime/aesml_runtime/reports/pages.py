"""Rendering the product's own templates. A page extends `base.html`, and may call `plots`."""

import base64
import math
from functools import cache
from typing import Any

import jinja2

from aesml_compiler import features
from aesml_runtime.reports import plots

MISSING = "–"


def render(name: str, /, **context: Any) -> str:
    """`name` is a file in `reports/templates`, or `PACKAGE:FILE` for one in that package's `templates`."""
    return environment().get_template(name).render(context)


def number(value: float | None, digits: int = 2) -> str:
    """With a true minus sign, and none on a number that rounds to zero."""
    if value is None or not math.isfinite(value):
        return MISSING
    return f"{float(value):z,.{digits}f}".replace("-", "−")


def signed(value: float | None, digits: int = 2) -> str:
    text = number(value, digits)
    return f"+{text}" if value and text != MISSING and round(value, digits) > 0 else text


def percent(share: float | None) -> str:
    return MISSING if share is None or not math.isfinite(share) else f"{number(100 * share, 0)}%"


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def listed(items: Any, conjunction: str = "and") -> str:
    *others, last = [str(item) for item in items] or [""]
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def sentence(text: str) -> str:
    """Unlike Jinja's `capitalize`, this leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def picture(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()


FILTERS = {
    "number": number,
    "signed": signed,
    "percent": percent,
    "counted": counted,
    "listed": listed,
    "sentence": sentence,
    "words": features.words,
}


@cache
def environment() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.FunctionLoader(_source),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    pages.filters.update(FILTERS, picture=picture)
    pages.globals.update(plots=plots)
    return pages


def _source(name: str) -> str:
    package, _, file = name.rpartition(":")
    return jinja2.PackageLoader(package or __package__).get_source(environment(), file)[0]
