"""What a spec may not exceed. Each is far above what a committee writes."""

SIZE = 1_000_000
"""Bytes in one file."""
NESTING = 64
"""Levels of blocks, or of operators and brackets in one value."""
DIGITS = 40
"""Characters in a number."""
EXPONENT = 100
"""The largest power of ten, either way."""
EXTENDS = 16
"""Files in one chain of `extends`."""
ERRORS = 200
"""Errors reported before the rest of the spec is left unread."""
