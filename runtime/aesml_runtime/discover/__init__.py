"""Discover: a corpus becomes a manifold, against which other works are placed."""

from aesml_runtime.discover.discovery import discover

__all__ = ["discover"]
