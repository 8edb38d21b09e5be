"""Diagnostics as people, scripts, GitHub and code scanners read them."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from aesml_compiler.lint.codes import CODES, ERRORS
from aesml_grammar.diagnostics import Diagnostic, Span

SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def records(diagnostics: Sequence[Diagnostic]) -> list[dict[str, Any]]:
    return [
        {
            "file": found.file,
            **found.span._asdict(),
            "code": found.code,
            "severity": found.severity,
            "message": found.message,
            "help": found.help,
            "fix": found.fix and {**found.fix.span._asdict(), "replacement": found.fix.replacement},
        }
        for found in diagnostics
    ]


def as_text(diagnostics: Sequence[Diagnostic]) -> str:
    return "\n\n".join(map(str, diagnostics))


def as_json(diagnostics: Sequence[Diagnostic]) -> str:
    return json.dumps(records(diagnostics), indent=2)


def as_github(diagnostics: Sequence[Diagnostic]) -> str:
    """Workflow commands. Unescaped, a line break in a spec's string could start a command of its own."""
    return "\n".join(map(_annotation, diagnostics))


def _annotation(found: Diagnostic) -> str:
    span = found.span
    properties = {"file": found.file, "line": span.line, "endLine": span.end_line}
    if span.line == span.end_line:  # GitHub takes columns only within one line
        properties |= {"col": span.column, "endColumn": span.end_column}
    listed = (
        f"{key}={_escaped(str(value), ':,')}" for key, value in (properties | {"title": found.code}).items()
    )
    return f"::{found.severity} {','.join(listed)}::{_escaped(_advised(found))}"


def _advised(found: Diagnostic) -> str:
    return f"{found.message}\nhelp: {found.help}"


def _escaped(text: str, also: str = "") -> str:
    return text.translate({ord(c): f"%{ord(c):02X}" for c in "%\r\n" + also})


def as_sarif(diagnostics: Sequence[Diagnostic]) -> str:
    from importlib.metadata import version

    rules = [
        {
            "id": code,
            "shortDescription": {"text": meaning},
            "defaultConfiguration": {"level": "error" if code in ERRORS else "warning"},
        }
        for code, meaning in CODES.items()
    ]
    run = {
        "tool": {"driver": {"name": "erisml-aes", "version": version("erisml-aes"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(found) for found in diagnostics],
    }
    return json.dumps({"$schema": SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _result(found: Diagnostic) -> dict[str, Any]:
    path = Path(found.file)
    if path.is_relative_to(Path.cwd()):  # code scanning matches files by their path in the repository
        path = path.relative_to(Path.cwd())
    artifact = {
        "uri": path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    }
    result = {
        "ruleId": found.code,
        "ruleIndex": list(CODES).index(found.code),
        "level": found.severity,
        # In a SARIF message, braces mark placeholders and brackets mark links.
        "message": {
            "text": _advised(found).translate(str.maketrans({"{": "{{", "}": "}}", "[": r"\[", "]": r"\]"}))
        },
        "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": _region(found.span)}}],
    }
    if found.fix:
        replacement = {
            "deletedRegion": _region(found.fix.span),
            "insertedContent": {"text": found.fix.replacement},
        }
        result["fixes"] = [
            {"artifactChanges": [{"artifactLocation": artifact, "replacements": [replacement]}]}
        ]
    return result


def _region(span: Span) -> dict[str, int]:
    return dict(zip(("startLine", "startColumn", "endLine", "endColumn"), span, strict=True))


FORMATS: dict[str, Callable[[Sequence[Diagnostic]], str]] = {
    "text": as_text, "json": as_json, "github": as_github, "sarif": as_sarif,
}  # fmt: skip
