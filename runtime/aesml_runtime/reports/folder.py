"""The results folder: a run's files appear only when all are whole, and replace only an earlier run's."""

import hashlib
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)

MANIFEST = ".erisml-aes.sha256"
"""What the last run wrote, as `sha256sum` would list it."""
DRAFT = ".erisml-aes.draft"
LOCK = ".erisml-aes.lock"
ASIDE = "set-aside"


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Yield an empty folder to write in. Whatever `publish` has not taken from it is thrown away."""
    folder.mkdir(parents=True, exist_ok=True)
    lock, draft = FileLock(folder / LOCK), folder / DRAFT
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("waiting for another run that is writing to `%s`", folder)
        lock.acquire()
    try:
        shutil.rmtree(draft, ignore_errors=True)  # a killed run's
        draft.mkdir()
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        lock.release()


def publish(draft: Path) -> None:
    """Move all but the draft's hidden files into place.

    Every old file goes before any new one comes, so that a kill never leaves two runs mixed."""
    folder = draft.parent
    aside = next(path for n in count(1) if not (path := folder / ASIDE / str(n)).exists())
    with (draft / MANIFEST).open("w", encoding="utf-8", newline="\n") as manifest:
        for file in draft.rglob("[!.]*"):
            if file.is_file():
                manifest.write(f"{_sha256(file)}  {file.relative_to(draft).as_posix()}\n")

    for digest, name in _listed(folder):
        old = folder / name
        if old.is_file():
            if _sha256(old) == digest:
                old.unlink()
            else:
                _move(old, aside / name)
            if old.parent != folder and not any(old.parent.iterdir()):
                old.parent.rmdir()
    for _, name in _listed(draft):
        if (folder / name).exists():
            _move(folder / name, aside / name)
    if aside.exists():
        log.warning("files in the way that were edited, or that no run wrote, are now in `%s`", aside)

    (draft / MANIFEST).replace(folder / MANIFEST)
    for _, name in _listed(folder):
        _move(draft / name, folder / name)


def _listed(folder: Path) -> Iterator[tuple[str, str]]:
    if (folder / MANIFEST).is_file():
        with (folder / MANIFEST).open(encoding="utf-8", errors="replace") as manifest:
            for line in manifest:
                digest, _, name = line.rstrip("\n").partition("  ")
                # Folders get passed around, so a listed name is not trusted to lie inside.
                if name and not Path(name).anchor and ".." not in Path(name).parts:
                    yield digest, name


def _sha256(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
