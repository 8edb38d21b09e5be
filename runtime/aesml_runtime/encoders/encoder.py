"""Works to clouds, as a pin says."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from aesml_runtime.encoders import precomputed
from aesml_runtime.encoders.cloud import Cloud
from aesml_runtime.encoders.options import Options
from aesml_runtime.encoders.pin import Pin
from aesml_runtime.works.work import Unreadable, Work

__all__ = ["Encoder", "Options"]


class Encoder:
    def __init__(self, pin: Pin, options: Options | None = None, base: Path | None = None) -> None:
        self.pin, self.options, self.base = pin, options or Options(), base

    @property
    def standardised(self) -> bool:
        """Whether each dimension must be standardised by the corpus before units are normalised."""
        return self.pin.kind == "spectral"

    def clouds(
        self, works: Iterable[Work], transformation: str | None = None
    ) -> Iterator[Cloud | Unreadable]:
        """Each work's cloud, or why it has none, in order."""
        for work in works:
            try:
                yield precomputed.cloud(work, self.pin.dimension)
            except Unreadable as cause:
                yield cause

    def warm(self) -> None:
        """Load the model now, if there is one."""
