"""The `erisml-aes` command. Each subcommand is the `command` of the module that bears its name."""

import importlib
import logging
from typing import Any

import click

from aesml_grammar.errors import AesmlError

COMMANDS = (
    "init", "lint", "fmt", "diff", "test", "compile", "run", "unblind", "evaluate",
    "compare", "validate", "audit", "schema", "lsp",
)  # fmt: skip


class Commands(click.Group):
    """Imports only the subcommand that is asked for, and reports users' mistakes without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except AesmlError as error:
            text = str(error)
            click.echo(text if text.startswith(("error[", "warning[")) else f"error: {text}", err=True)
        except OSError as error:
            cause = f"`{error.filename}`: {error.strerror}" if error.filename else error.strerror or error
            click.echo(f"error: {cause}", err=True)
        raise click.exceptions.Exit(1)


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        click.echo(prefix + self.format(record), err=True)


@click.group("erisml-aes", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="erisml-aes")
def main() -> None:
    """Policy as code for curation: describe works and apply an institution's declared taste."""
    messages = logging.getLogger("aesml_runtime")
    messages.handlers, messages.propagate = [Messages()], False
    messages.setLevel(logging.INFO)
