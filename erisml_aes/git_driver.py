"""`diff` as git's external diff for `.aesml` files."""

import difflib
import os
from collections.abc import Sequence
from pathlib import Path

from aesml_compiler.diff import as_text
from aesml_compiler.loader import Loaded, load
from aesml_grammar.diagnostics import SpecError
from erisml_aes.review import compare


def git_diff(arguments: Sequence[str], seconds: float) -> str:
    """Git gives a path; then, unless it is unmerged, a file, hash and mode for each side; then any new path.

    A driver that fails ends git's whole diff, so what cannot be compared by meaning is shown line by line."""
    if len(arguments) == 1:
        return f"{arguments[0]} is not merged"
    old_path, old_file, _, _, new_file, _, _, new_path, *_ = *arguments, arguments[0]
    title = old_path if old_path == new_path else f"{old_path} -> {new_path}"
    if {old_file, new_file} & {"/dev/null", os.devnull}:
        what = "is new" if old_file in ("/dev/null", os.devnull) else "is deleted"
        return f"{title} {what}\n{_by_line(old_file, new_file)}"
    try:
        old, new = _load(old_path, old_file), _load(new_path, new_file)
    except SpecError as error:
        cause = error.diagnostics[0].message
        return f"{title} is compared line by line, since {cause}\n{_by_line(old_file, new_file)}"
    result = compare(old, new, seconds=seconds)
    if old.files[1:] or new.files[1:]:
        result.notes.append("Git names no revision, so both sides inherit from the working tree's files.")
    return f"{title}\n\n{as_text(result)}\n"


def _load(path: str, file: str) -> Loaded:
    return load(Path(path), lambda asked: (Path(file) if asked == Path(path) else asked).read_bytes())


def _by_line(*files: str) -> str:
    old, new = ([] if f == "/dev/null" else Path(f).read_text("utf-8", "replace").splitlines() for f in files)
    return "\n".join(list(difflib.unified_diff(old, new, lineterm=""))[2:]) + "\n"
