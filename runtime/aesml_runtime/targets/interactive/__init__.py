"""The interactive target: the page that a committee keeps open in its meeting."""

from aesml_runtime.targets.interactive.app import make_app

__all__ = ["make_app"]
