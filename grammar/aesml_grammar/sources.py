"""From a spec's file to its text."""

from collections.abc import Callable
from pathlib import Path

from aesml_grammar import limits
from aesml_grammar.diagnostics import START, Diagnostic, Source, Span, SpecError

Read = Callable[[Path], bytes]


def read_source(path: Path, read: Read = Path.read_bytes) -> Source:
    if read is Path.read_bytes:
        with path.open("rb") as file:  # a video given by mistake is not read to its end
            data = file.read(limits.SIZE + 1)
    else:
        data = read(path)
    if len(data) > limits.SIZE:
        message = f"the file is larger than {limits.SIZE:,} bytes, the limit for a spec"
        help = "check that this is the spec; long lists belong in a catalogue's column"
        raise SpecError([Source("", str(path)).error(START, "limit", message, help)])
    try:
        return Source(data.decode(), str(path))
    except UnicodeDecodeError as error:
        good = Source(data[: error.start].decode()).lines
        span = Span(len(good), len(good[-1]) + 1, len(good), len(good[-1]) + 2)
        source = Source(data.decode(errors="replace"), str(path))
        help = "save it as plain text, in the encoding UTF-8"
        raise SpecError([source.error(span, "encoding", "the file is not UTF-8 text", help)]) from None


def unreadable(path: Path, error: OSError) -> Diagnostic:
    message = f"`{path}` cannot be read: {error.strerror or error}"
    return Source("", str(path)).error(START, "unreadable", message, "give the path of an `.aesml` file")
