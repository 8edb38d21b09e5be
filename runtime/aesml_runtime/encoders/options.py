"""What the person running an encoder decides, as against what the spec does."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    device: str = "auto"
    """`auto`, `cpu`, `cuda` or `mps`."""
    trust_remote_code: bool = False
