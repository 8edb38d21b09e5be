"""A spec's errors and, once it has none, the governance mistakes that it may be making."""

from pathlib import Path

from aesml_compiler.lint.rules import RULES
from aesml_compiler.lint.waivers import Waivers
from aesml_compiler.loader import load
from aesml_grammar.diagnostics import Diagnostic, SpecError, in_order
from aesml_grammar.sources import Read, unreadable

__all__ = ["lint"]


def lint(path: Path, read: Read = Path.read_bytes) -> list[Diagnostic]:
    """In file order, less the warnings that are waived. Reads only spec text."""
    try:
        loaded = load(path, read)
    except SpecError as error:
        return error.diagnostics
    except OSError as error:
        return [unreadable(path, error)]
    waivers, warnings = Waivers(loaded), []
    for finding in (finding for rule in RULES for finding in rule(loaded.spec)):
        if not waivers.waive(finding.code, finding.path):
            written = loaded.written(finding.path)
            warnings.append(
                written.file.source.warning(written.span, finding.code, finding.message, finding.help)
            )
    return in_order([*warnings, *waivers.faults()])
