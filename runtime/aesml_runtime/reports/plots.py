"""Plots as inline markup, with no script and no style attribute. Missing values are left out."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from markupsafe import Markup

from aesml_runtime.reports.svg import SHAPES, Scale, extent, mark, tag
from aesml_runtime.reports.wording import exact

Span = tuple[float, float]
Rules = Mapping[str, float]
"""Reference lines by their labels, such as `{"threshold": 0.1}`."""


class Series(NamedTuple):
    label: str
    x: Any
    """Numbers, or for `line` datetimes."""
    y: Any
    names: Sequence[str] = ()
    """What each point is called when the pointer rests on it."""


class Interval(NamedTuple):
    label: str
    value: float | None
    low: float | None = None
    high: float | None = None
    text: str | None = None
    """Printed beside the row; by default the value."""


class Bar(NamedTuple):
    label: str
    value: float | None
    text: str | None = None


def scatter(
    series: Sequence[Series],
    *,
    title: str,
    x_label: str = "",
    y_label: str = "",
    x_span: Span | None = None,
    y_span: Span | None = None,
    rules: Rules | None = None,
    diagonal: bool = False,
    size: Span = (560, 340),
) -> Markup:
    """Points. `rules` are horizontal, and `diagonal` draws y = x."""
    x, y = _scales(series, x_span, y_span, rules, size)
    drawn = [mark(i, x(a), y(b), name) for i, one in enumerate(series) for a, b, name in _points(one)]
    low, high = max(x.low, y.low), min(x.high, y.high)
    if diagonal and low < high:
        drawn.insert(0, tag("line", x1=x(low), y1=y(low), x2=x(high), y2=y(high), class_="rule"))
    ticks = {tick: exact(tick) for tick in x.ticks()}
    return _figure(title, series, size, _frame(x, y, ticks, x_label, y_label, rules) + drawn)


def line(
    series: Sequence[Series],
    *,
    title: str,
    x_label: str = "",
    y_label: str = "",
    y_span: Span | None = None,
    rules: Rules | None = None,
    x_text: Callable[[float], str] = exact,
    size: Span = (720, 240),
) -> Markup:
    """Values over time, or along anything else. `rules` are horizontal."""
    timed = any(isinstance(at, datetime) for one in series for at in one.x[:1])
    if timed:
        series = [one._replace(x=[at.timestamp() for at in one.x]) for one in series]
    x, y = _scales(series, None, y_span, rules, size)
    drawn = []
    for index, one in enumerate(series):
        points = _points(one)
        path = " ".join(f"{x(a):.1f},{y(b):.1f}" for a, b, _ in points)
        drawn.append(tag("polyline", points=path, class_=f"trace s{index % len(SHAPES)}"))
        if len(points) <= 40:
            drawn += [mark(index, x(a), y(b), name, 3) for a, b, name in points]
    ticks = _dates(x) if timed else {tick: x_text(tick) for tick in x.ticks()}
    return _figure(title, series, size, _frame(x, y, ticks, x_label, y_label, rules) + drawn)


def intervals(
    rows: Sequence[Interval], *, title: str, span: Span | None = None, rules: Rules | None = None
) -> Markup:
    """A table of estimates, each a dot on its error bar. `rules` are vertical."""
    values = [value for row in rows for value in (row.value, row.low, row.high)]
    x = across(span or extent([*values, *(rules or {}).values()]))
    return _table(title, x, rules or {}, [(row, whisker(x, row.value, row.low, row.high)) for row in rows])


def bars(rows: Sequence[Bar], *, title: str, span: Span | None = None, rules: Rules | None = None) -> Markup:
    """A table of amounts as bars from zero; negative ones are hollow. `rules` are vertical."""
    x = across(span or extent([0, *(row.value for row in rows), *(rules or {}).values()], margin=0))
    zero = upright(x(0), "axis")
    return _table(title, x, rules or {}, [(row, zero + _bar(x, row.value)) for row in rows])


def whisker(x: Scale, value: float | None, low: float | None, high: float | None) -> Markup:
    """A dot on its error bar, for a scale in percent of the width."""
    if value is None or not math.isfinite(value):
        return Markup()
    dot = tag("circle", cx=f"{x(value):.1f}%", cy="50%", r=4, class_="dot")
    if low is None or high is None or not math.isfinite(high - low):
        return dot
    return tag("line", x1=f"{x(low):.1f}%", x2=f"{x(high):.1f}%", y1="50%", y2="50%", class_="error") + dot


def legend(labels: Sequence[str]) -> Markup:
    keys = [
        tag("li", tag("svg", mark(index, 7, 7), width=14, height=14, aria_hidden="true"), label)
        for index, label in enumerate(labels)
    ]
    return tag("ul", *keys, class_="legend")


def _known(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _points(series: Series) -> list[tuple[float, float, str | None]]:
    names = series.names if len(series.names) else [None] * len(series.x)
    points = zip(series.x, series.y, names, strict=True)
    return [(float(a), float(b), name) for a, b, name in points if _known(a) and _known(b)]


def _scales(
    series: Sequence[Series], x_span: Span | None, y_span: Span | None, rules: Rules | None, size: Span
) -> tuple[Scale, Scale]:
    x_span = x_span or extent((value for one in series for value in one.x), margin=0.03)
    y_span = y_span or extent([*(value for one in series for value in one.y), *(rules or {}).values()])
    return Scale(*x_span, 56, size[0] - 16), Scale(*y_span, size[1] - 40, 12)


def _dates(x: Scale) -> dict[float, str]:
    length = x.high - x.low
    form = "%d %b %Y" if length > 4 * 86400 else "%d %b %H:%M" if length > 600 else "%H:%M:%S"
    ticks = [x.low + length * share for share in (0.1, 0.37, 0.63, 0.9)]
    return {tick: datetime.fromtimestamp(tick, UTC).strftime(form) for tick in ticks}


def _frame(
    x: Scale, y: Scale, ticks: Mapping[float, str], x_label: str, y_label: str, rules: Rules | None
) -> list[Markup]:
    def level(value: float, class_: str) -> Markup:
        return tag("line", x1=x.start, x2=x.stop, y1=y(value), y2=y(value), class_=class_)

    parts = [level(y.low, "axis")]
    for tick in y.ticks(5):
        parts += [
            level(tick, "grid"),
            tag("text", exact(tick), x=x.start - 8, y=y(tick) + 4, text_anchor="end"),
        ]
    parts += [tag("text", text, x=x(at), y=y.start + 16, text_anchor="middle") for at, text in ticks.items()]
    for label, value in (rules or {}).items():
        parts += [
            level(value, "rule"),
            tag("text", label, x=x.stop, y=y(value) - 4, text_anchor="end", class_="halo"),
        ]
    turned = f"translate(12 {(y.start + y.stop) / 2})rotate(-90)"
    parts.append(tag("text", x_label, x=(x.start + x.stop) / 2, y=y.start + 34, text_anchor="middle"))
    parts.append(tag("text", y_label, transform=turned, text_anchor="middle"))
    return parts


def _figure(title: str, series: Sequence[Series], size: Span, parts: list[Markup]) -> Markup:
    width, height = size
    drawing = tag("svg", *parts, viewBox=f"0 0 {width} {height}", width=width, role="img", aria_label=title)
    key = legend([one.label for one in series]) if len(series) > 1 else None
    return tag("figure", tag("figcaption", title), drawing, key, class_="plot")


def across(span: Span) -> Scale:
    return Scale(*span, 3, 97)


def upright(at: float, class_: str) -> Markup:
    return tag("line", x1=f"{at:.1f}%", x2=f"{at:.1f}%", y1=0, y2="100%", class_=class_)


def track(*parts: Markup) -> Markup:
    """A table cell to draw in."""
    return tag("td", tag("svg", *parts, aria_hidden="true"), class_="track")


def _bar(x: Scale, value: float | None) -> Markup:
    if value is None or not math.isfinite(value):
        return Markup()
    left, right = sorted((x(0), x(value)))
    kind = "bar" if value >= 0 else "bar negative"
    return tag("rect", x=f"{left:.1f}%", width=f"{right - left:.1f}%", y="28%", height="44%", class_=kind)


def _table(title: str, x: Scale, rules: Rules, rows: Sequence[tuple[Interval | Bar, Markup]]) -> Markup:
    """Labels are cells and not part of the drawing, so that they wrap, and can be searched and read aloud."""

    def text(row: Interval | Bar) -> str:
        if row.text is not None:
            return row.text
        return exact(round(row.value, 2)) if row.value is not None and _known(row.value) else "–"

    def scale(labels: Mapping[str, float]) -> Markup:
        texts = [tag("text", k, x=f"{x(at):.1f}%", y=14, text_anchor="middle") for k, at in labels.items()]
        return tag("tr", tag("td"), track(*texts), tag("td"), class_="scale", aria_hidden="true")

    lines = [upright(x(value), "rule") for value in rules.values()]
    body = [
        tag(
            "tr",
            tag("th", row.label, scope="row"),
            track(*lines, drawn),
            tag("td", text(row), class_="number"),
        )
        for row, drawn in rows
    ]
    above = scale(rules) if rules else None
    below = scale({exact(tick): tick for tick in x.ticks(4)})
    return tag("table", tag("caption", title), above, *body, below, class_="rows plot")
