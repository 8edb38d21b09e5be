"""Blind reading: opaque ids, and the key file that alone says whose they are."""

import csv
import hmac
import logging
import os
import secrets
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from aesml_compiler.ir import digest
from aesml_grammar.errors import AesmlError
from aesml_runtime.reports.escaping import cell
from aesml_runtime.works.cells import fold
from aesml_runtime.works.work import Work

log = logging.getLogger(__name__)

DEFAULT = "blind-key.csv"
HEADER = ("blind_id", "id", "path", "entry")
SECRET = "secret"


class Key:
    """Aliases are random, so none can be guessed from a name. A work that the file holds keeps its alias."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = (path or Path(DEFAULT)).absolute()
        self._aliases: dict[str, str] | None = None
        self._ids: dict[str, str] = {}
        self._lock = threading.Lock()

    def aliases(self, works: Sequence[Work]) -> list[str]:
        """Each work's alias, which is in the file before it is returned."""
        entries = ["e" + digest([work.id, work.path])[:24] for work in works]
        labels = {entry: (work.id, work.path or "") for entry, work in zip(entries, works, strict=True)}
        known = self._drawn(labels, lambda: "entry-" + secrets.token_hex(6))
        aliases = [known[entry] for entry in entries]
        self._ids.update(zip(aliases, (work.id for work in works), strict=True))
        return aliases

    def veil(self, text: str) -> str:
        """A code for a cell, the same for cells that compare equal. An empty one stays empty."""
        secret = self._drawn({SECRET: ("", "")}, lambda: "secret-" + secrets.token_hex(16))[SECRET]
        return text and "hidden-" + hmac.digest(secret.encode(), fold(text).encode(), "sha256").hex()[:16]

    def _drawn(self, labels: Mapping[str, tuple[str, str]], draw: Callable[[], str]) -> dict[str, str]:
        """Every entry's random name, with those of `labels` drawn and written if they are new."""
        with self._lock:
            if self._aliases is None:
                self._aliases = self._read()
                log.info("the key to the blind ids is `%s`: keep it from the readers", self.path)
            new = [
                (draw(), cell(id), cell(path), entry)
                for entry, (id, path) in labels.items()
                if entry not in self._aliases
            ]
            if new:
                self._append(new)
                self._aliases.update((row[-1], row[0]) for row in new)
            return self._aliases

    def real(self, alias: str) -> str:
        return self._ids.get(alias, alias)

    def _read(self) -> dict[str, str]:
        if not self.path.exists() or not self.path.stat().st_size:
            return {}
        with self.path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            header, *rows = csv.reader(file)
        if tuple(header) != HEADER:
            raise AesmlError(
                f"`{self.path}` is not a key to blind ids as it was written, so it cannot be added to",
                f"save it as comma-separated UTF-8 with the columns {', '.join(HEADER)}, or use `--key`",
            )
        return {row[-1]: row[0] for row in rows if row}

    def _append(self, rows: list[tuple[str, str, str, str]]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        with os.fdopen(descriptor, "a", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows(rows if file.tell() else [HEADER, *rows])
            file.flush()
            os.fsync(descriptor)
