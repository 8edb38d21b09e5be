"""An editor: pygls's own client, talking to `erisml-aes lsp` over its standard streams."""

import asyncio
import re
import sys

from lsprotocol import types
from pygls.lsp.client import LanguageClient

CURSOR = "‸"


def position(text, offset):
    *before, line = re.split("\r\n|\n", text[:offset])
    return types.Position(len(before), len(line.encode("utf-16-le")) // 2)


def offset(text, place):
    lines = re.split("(?<=\n)", text)
    start = lines[place.line].encode("utf-16-le")[: 2 * place.character].decode("utf-16-le")
    return sum(map(len, lines[: place.line])) + len(start)


def covered(text, range):
    return text[offset(text, range.start) : offset(text, range.end)]


def applied(text, edit):
    return text[: offset(text, edit.range.start)] + edit.new_text + text[offset(text, edit.range.end) :]


class Editor:
    def __init__(self):
        self.loop, self.client = asyncio.new_event_loop(), LanguageClient("tests", "1")
        self.versions, self.published = {}, asyncio.Queue()
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda params: self.published.put_nowait(params)
        )
        self.wait(self.client.start_io(sys.executable, "-m", "erisml_aes", "lsp", "--stdio"))
        self.ask("initialize", types.InitializeParams(types.ClientCapabilities()))
        self.tell("initialized", types.InitializedParams())

    def wait(self, coroutine):
        return self.loop.run_until_complete(asyncio.wait_for(coroutine, 60))

    def ask(self, method, params):
        return self.wait(getattr(self.client, f"{method}_async")(params))

    def tell(self, method, params):
        async def send():
            getattr(self.client, method)(params)

        self.wait(send())

    def write(self, uri, text):
        """Open the document, or replace its text."""
        version = self.versions[uri] = self.versions.get(uri, 0) + 1
        if version == 1:
            item = types.TextDocumentItem(uri, "aesml", version, text)
            self.tell("text_document_did_open", types.DidOpenTextDocumentParams(item))
        else:
            document = types.VersionedTextDocumentIdentifier(version, uri)
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.tell("text_document_did_change", types.DidChangeTextDocumentParams(document, [change]))
        return types.TextDocumentIdentifier(uri)

    def at(self, uri, marked):
        """The document and position of a cursor, for the text in which it is marked."""
        return self.write(uri, marked.replace(CURSOR, "")), position(marked, marked.index(CURSOR))

    def diagnostics(self, uri):
        """The next that are published for the document as it now stands."""
        while True:
            params = self.wait(self.published.get())
            if (params.uri, params.version) == (uri, self.versions.get(uri)):
                return list(params.diagnostics)

    def close(self, uri):
        del self.versions[uri]
        self.tell(
            "text_document_did_close", types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(uri))
        )

    def quit(self):
        self.ask("shutdown", None)
        self.tell("exit", None)
        self.wait(self.client.stop())
        self.loop.close()
