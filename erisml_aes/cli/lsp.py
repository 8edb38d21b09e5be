import click


@click.command("lsp")
@click.option("--stdio", is_flag=True, hidden=True)  # many clients pass it unasked
def command(stdio: bool) -> None:
    """Run the language server on standard input and output."""
    from erisml_aes.lsp.server import server

    server.start_io()
