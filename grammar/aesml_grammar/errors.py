"""The one exception that stands for a user's mistake."""


class AesmlError(Exception):
    """Bad input. The command line prints it without a traceback and exits with status 1."""

    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message, help)
        self.message = message
        self.help = help

    def __str__(self) -> str:
        return self.message if self.help is None else f"{self.message}\n  = help: {self.help}"
