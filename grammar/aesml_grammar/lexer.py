"""Lark's tokens, vetted. A slip whose intent is plain is reported and mended, so that reading goes on."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

import lark

from aesml_grammar import limits
from aesml_grammar.diagnostics import Fix, Mistakes, Source, Span
from aesml_grammar.nodes import Comment

OUTSIDE_THE_RULES = ("COMMENT", "MISQUOTED", "UNCLOSED", "FOREIGN_COMMENT", "FOREIGN_OPERATOR", "STRAY")
NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE]([+-]?[0-9]+))?")
RESPELLINGS = {
    "&&": ("AND", "and"), "&": ("AND", "and"), "||": ("OR", "or"), "|": ("OR", "or"), "!": ("NOT", "not"),
    "<>": ("COMPARATOR", "!="), "!==": ("COMPARATOR", "!="), "≠": ("COMPARATOR", "!="),
    "=<": ("COMPARATOR", "<="), "≤": ("COMPARATOR", "<="), "===": ("COMPARATOR", "=="),
    "=>": ("COMPARATOR", ">="), "≥": ("COMPARATOR", ">="), "×": ("FACTOR", "*"),
    "−": ("SIGN", "-"), "–": ("SIGN", "-"), "；": ("SEMICOLON", ";"), "：": ("COLON", ":"),
    "，": ("COMMA", ","),
}  # fmt: skip


class Token(NamedTuple):
    """The type `INVALID` stands for text whose error is already reported."""

    type: str
    text: str
    span: Span
    value: Fraction | str | bool = ""


class Lexer:
    def __init__(self, source: Source, mistakes: Mistakes) -> None:
        self.source = source
        self.mistakes = mistakes
        self.comments: list[Comment] = []

    def tokens(self, raw: Iterable[lark.Token]) -> Iterator[Token]:
        for found in raw:
            span = Span(found.line, found.column, found.end_line, found.end_column)  # type: ignore[arg-type]
            token = Token(found.type, str(found), span)
            if token.type == "COMMENT":
                self.comments.append(Comment(token.text.rstrip(), span))
            elif token.type == "FOREIGN_COMMENT":
                self._foreign_comment(token)
            else:
                yield self._vetted(token)

    def _vetted(self, token: Token) -> Token:
        if token.text in RESPELLINGS:
            kind, text = RESPELLINGS[token.text]
            spaced = f" {text} " if text.isalpha() else text
            self._refuse(token, f"{_named(token.text)} means nothing here", f"write `{text}`", spaced)
            return Token(kind, text, token.span)
        match token.type:
            case "WORD" if not token.text.isascii():
                return self._word(token)
            case "NUMBER":
                return self._number(token)
            case "STRING":
                return self._string(token)
            case "TRUE" | "FALSE":
                return token._replace(value=token.type == "TRUE")
            case "MISQUOTED":
                return self._misquoted(token)
            case "UNCLOSED":
                return self._refuse(token, "this string is never closed", 'end it with `"` on the same line')
            case "STRAY" if token.text in "“”„‘’«»":
                message = f"a curly quote, `{token.text}`, cannot start or end a string"
                return self._refuse(token, message, 'use straight quotes: `"`', code="curly-quotes")
            case "STRAY" if token.text != "=":  # the parser can tell whether `:` or `==` was meant
                help = "remove it; text goes in double quotes, and numbers are written bare, as in `0.25`"
                return self._refuse(token, f"{_named(token.text)} means nothing here", help)
        return token

    def _word(self, token: Token) -> Token:
        text = unicodedata.normalize("NFC", token.text)
        if text.isidentifier():
            return token._replace(text=text)
        odd = next((c for c in text if not f"_{c}".isidentifier()), text[0])
        if odd in RESPELLINGS:
            plain = RESPELLINGS[odd][1]
            message = f"{_named(odd)} means nothing here"
            return self._refuse(token, message, f"write `{plain}`", text.replace(odd, plain))
        help = "a name is letters, digits and `_`, and starts with a letter"
        return self._refuse(token, f"{_named(odd)} cannot be part of a name", help)

    def _number(self, token: Token) -> Token:
        if len(token.text) > limits.DIGITS:
            message = f"this number is longer than {limits.DIGITS} characters"
            return self._refuse(token, message, "round it", code="limit")
        if not (number := NUMBER.fullmatch(token.text)):
            help = "write numbers as `1200`, `0.25` or `1e-3`; a name cannot start with a digit"
            return self._refuse(token, f"`{token.text}` is not a number", help)
        if abs(int(number[1] or 0)) > limits.EXPONENT:
            help = f"keep the exponent between -{limits.EXPONENT} and {limits.EXPONENT}"
            return self._refuse(token, f"`{token.text}` is past the limit for numbers", help, code="limit")
        return token._replace(value=Fraction(token.text))

    def _string(self, token: Token) -> Token:
        try:
            value = json.loads(token.text, strict=False)
        except ValueError:
            help = r"write `\\` for a backslash; paths can use `/` on any system"
            return self._refuse(token, "this string has a backslash that is not an escape", help)
        if re.search("[\0\ud800-\udfff]", value):
            return self._refuse(token, "this string holds a code that is not a character", "remove it")
        return token._replace(value=value)

    def _misquoted(self, token: Token) -> Token:
        text, marks = token.text[1:-1], token.text[0] + token.text[-1]
        straight = json.dumps(text, ensure_ascii=False)
        if marks == '""':
            help = r"write `\\` for a backslash; paths can use `/` on any system"
            return self._refuse(token, "a backslash keeps this quote from closing the string", help)
        if marks == "''":
            self._refuse(token, "a string is in single quotes", 'use double quotes: `"`', straight)
        else:
            message = f"a string is in curly quotes, `{marks[0]}` and `{marks[1]}`"
            help = 'use straight quotes, `"`, and turn off smart quotes in your editor'
            self._refuse(token, message, help, straight, code="curly-quotes")
        return Token("STRING", straight, token.span, text)

    def _foreign_comment(self, token: Token) -> None:
        mark = "#" if token.text.startswith("#") else "/*"
        mended = "//" + token.text[1:] if mark == "#" else None
        self._refuse(token, f"`{mark}` does not start a comment", "start each comment line with `//`", mended)

    def _refuse(
        self, token: Token, message: str, help: str, mended: str | None = None, code: str = "syntax"
    ) -> Token:
        fix = None if mended is None else Fix(token.span, mended)
        self.mistakes.add(self.source, token.span, code, message, help, fix)
        return token._replace(type="INVALID")


def _named(text: str) -> str:
    if text.isascii() and text.isprintable():
        return f"`{text}`"
    described = f"U+{ord(text):04X} {unicodedata.name(text, '').lower()}".strip()
    return f"`{text}` ({described})" if text.isprintable() else f"the invisible character {described}"
