"""The protocol's requests, each handed to the module that answers it."""

import asyncio
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from aesml_grammar.diagnostics import SpecError
from aesml_grammar.formatter import formatted
from erisml_aes.lsp import meanings
from erisml_aes.lsp.buffers import Buffer, Buffers
from erisml_aes.lsp.completion import completions
from erisml_aes.lsp.outline import Family
from erisml_aes.lsp.problems import Problems

PAUSE_SECONDS = 0.15
"""Of typing, before the specs are linted again."""


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("erisml-aes", version("erisml-aes"), types.TextDocumentSyncKind.Full)
        self.problems: dict[str, Problems] = {}
        self.due: asyncio.TimerHandle | None = None

    def buffers(self) -> Buffers:
        return Buffers(
            {d.uri: d for d in self.workspace.text_documents.values()}, self.workspace.position_codec
        )

    def look(self, document: types.TextDocumentIdentifier) -> tuple[Buffers, Buffer]:
        buffers, found = self.buffers(), self.workspace.get_text_document(document.uri)
        return buffers, buffers.open.get(found.uri) or buffers.at(Path(found.path))

    def problems_of(self, buffers: Buffers, buffer: Buffer) -> Problems:
        if buffer.uri not in self.problems:
            self.problems[buffer.uri] = Problems(buffers, buffer)
        return self.problems[buffer.uri]

    def publish(self) -> None:
        """For every open spec, since any may extend the one that changed."""
        buffers = self.buffers()
        for uri, buffer in buffers.open.items():
            diagnostics = self.problems_of(buffers, buffer).diagnostics()
            version = self.workspace.get_text_document(uri).version
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics, version))


server = Server()


def changed(ls: Server, params: Any) -> None:
    ls.problems.clear()
    if ls.due:
        ls.due.cancel()
    ls.due = asyncio.get_running_loop().call_later(PAUSE_SECONDS, ls.publish)


for event in (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.TEXT_DOCUMENT_DID_SAVE,
    types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
):
    server.feature(event)(changed)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def closed(ls: Server, params: types.DidCloseTextDocumentParams) -> None:
    ls.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))
    changed(ls, params)


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["."]))
def complete(ls: Server, params: types.CompletionParams) -> types.CompletionList:
    buffers, buffer = ls.look(params.text_document)
    return types.CompletionList(False, completions(buffers, buffer, buffer.place(params.position)))


@server.feature(types.TEXT_DOCUMENT_HOVER)
def hover(ls: Server, params: types.HoverParams) -> types.Hover | None:
    buffers, buffer = ls.look(params.text_document)
    family = Family(buffers, buffer)
    word = family.at(buffer.place(params.position))
    if not word or not (told := meanings.hover(family, word)):
        return None
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, told), buffer.range(word.span))


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def define(ls: Server, params: types.DefinitionParams) -> list[types.Location]:
    buffers, buffer = ls.look(params.text_document)
    family = Family(buffers, buffer)
    word = family.at(buffer.place(params.position))
    return meanings.definitions(family, word) if word else []


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
def lay_out(ls: Server, params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    _, buffer = ls.look(params.text_document)
    try:
        text = formatted(buffer.text, str(buffer.path))
    except SpecError:
        return []  # the diagnostics say why
    return [] if text == buffer.source.text else [types.TextEdit(buffer.whole(), buffer.written(text))]


@server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
def mend(ls: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    return ls.problems_of(*ls.look(params.text_document)).fixes(params.range)
