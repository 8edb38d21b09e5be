"""Specs as the editor holds them, saved or not, and positions as it counts them."""

import os
from collections.abc import Mapping
from pathlib import Path

from lsprotocol import types
from pygls.uris import from_fs_path
from pygls.workspace import PositionCodec, TextDocument

from aesml_grammar.diagnostics import Source, Span
from aesml_grammar.sources import read_source


class Buffer:
    """pygls's own lines also break at form feeds and Unicode separators, which the protocol's do not."""

    def __init__(self, uri: str, path: Path, text: str, codec: PositionCodec) -> None:
        self.uri, self.path, self.text = uri, path, text
        self.source = Source(text, str(path))
        self._units = codec.client_num_units
        self._mark = self._units("\ufeff") if text.startswith("\ufeff") else 0

    def position(self, line: int, column: int) -> types.Position:
        before = "".join(self.source.lines[line - 1 : line])[: column - 1]
        return types.Position(line - 1, self._units(before) + (self._mark if line == 1 else 0))

    def range(self, span: Span) -> types.Range:
        return types.Range(self.position(*span[:2]), self.position(*span[2:]))

    def whole(self) -> types.Range:
        lines = self.source.lines
        return types.Range(types.Position(0, 0), self.position(len(lines), len(lines[-1]) + 1))

    def place(self, position: types.Position) -> tuple[int, int]:
        """The line and column, as a span counts them."""
        line = min(position.line + 1, len(self.source.lines))
        units, column = self._mark if line == 1 else 0, 1
        for character in self.source.lines[line - 1]:
            if units >= position.character:
                break
            units, column = units + self._units(character), column + 1
        return line, column

    def written(self, text: str) -> str:
        """With this buffer's line endings."""
        return text.replace("\n", "\r\n") if "\r\n" in self.text else text


class Buffers:
    def __init__(self, documents: Mapping[str, TextDocument], codec: PositionCodec) -> None:
        self.codec = codec
        self.open = {
            uri: Buffer(uri, Path(document.path), document.source, codec)
            for uri, document in documents.items()
        }
        # Another scheme, such as an editor's view of an old revision, may share a file's path.
        self._files = {os.path.realpath(b.path): b for uri, b in self.open.items() if uri.startswith("file:")}

    def at(self, path: Path) -> Buffer:
        """Raises `OSError` or `SpecError` for a file that is neither open nor readable."""
        if buffer := self._files.get(os.path.realpath(path)):
            return buffer
        return Buffer(from_fs_path(str(path.absolute())) or "", path, read_source(path).text, self.codec)

    def read(self, path: Path, root: Buffer) -> bytes:
        buffer = root if path == root.path else self.at(path)
        return buffer.text.encode(errors="replace")
