"""Blind reading: opaque ids, and the key file that alone says whose they are."""

import csv
import logging
import os
import secrets
import threading
from collections.abc import Sequence
from pathlib import Path

from aesml_compiler.ir import digest
from aesml_grammar.errors import AesmlError
from aesml_runtime.reports.escaping import cell
from aesml_runtime.works.work import Work

log = logging.getLogger(__name__)

DEFAULT = "blind-key.csv"
HEADER = ("blind_id", "id", "path", "entry")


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
        with self._lock:
            if self._aliases is None:
                self._aliases = self._read()
                log.info("the key to the blind ids is `%s`: keep it from the readers", self.path)
            new = {
                entry: ("entry-" + secrets.token_hex(6), cell(work.id), cell(work.path or ""), entry)
                for entry, work in zip(entries, works, strict=True)
                if entry not in self._aliases
            }
            if new:
                self._append(list(new.values()))
                self._aliases.update((entry, row[0]) for entry, row in new.items())
            aliases = [self._aliases[entry] for entry in entries]
            self._ids.update(zip(aliases, (work.id for work in works), strict=True))
        return aliases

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
