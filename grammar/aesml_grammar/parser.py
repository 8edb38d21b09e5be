"""Text to syntax tree. After an error the parser mends or skips one statement, and reads on."""

from collections import deque
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import lark
from lark.lark import PostLex

from aesml_grammar import limits
from aesml_grammar.builder import Builder, TooDeep
from aesml_grammar.diagnostics import START, Fix, Mistakes, Source, Span, SpecError
from aesml_grammar.lexer import OUTSIDE_THE_RULES, Lexer, Token
from aesml_grammar.nodes import Block, Item, Tree, walk

END = "$END"
CLOSERS = {"OPEN_PAREN": ")", "OPEN_BRACKET": "]"}
RESERVED = ("NOT", "TRUE", "FALSE")
OPERAND_ENDS = ("WORD", "NUMBER", "STRING", "TRUE", "FALSE", "CLOSE_PAREN", "CLOSE_BRACKET")


def parse(text: str, file: str = "<spec>") -> Tree:
    """Raises `SpecError` with every syntax error."""
    mistakes = Mistakes()
    tree = parse_leniently(Source(text, file), mistakes)
    mistakes.raise_any()
    return tree


def parse_leniently(source: Source, mistakes: Mistakes) -> Tree:
    """Collects syntax errors, and raises `SpecError` only where the blocks' structure is lost."""
    return Parser(source, mistakes).tree()


def lex(text: str) -> Iterator[lark.Token]:
    """Raw tokens, comments included. Any text has them."""
    return _grammar().lex(text)


class _KeepSlips(PostLex):
    always_accept = OUTSIDE_THE_RULES

    def process(self, stream: Iterator[lark.Token]) -> Iterator[lark.Token]:
        return stream


@cache
def _grammar() -> lark.Lark:
    text = Path(__file__).with_name("aesml.lark").read_text(encoding="utf-8")
    return lark.Lark(text, parser="lalr", lexer="basic", transformer=Builder(), postlex=_KeepSlips())


class Parser:
    def __init__(self, source: Source, mistakes: Mistakes) -> None:
        self.source = source
        self.mistakes = mistakes
        self.lexer = Lexer(source, mistakes)
        self.stream = self.lexer.tokens(lex(source.text))
        self.ahead: deque[Token] = deque()
        self.lalr = _grammar().parse_interactive("")
        self.last = Token("SEMICOLON", ";", START)
        self.statement: list[Token] = []
        self.open_blocks = 0
        self.misnested = False

    def tree(self) -> Tree:
        try:
            while self._peek().type != END or self.statement:
                if self._feed(self._peek()):
                    self.ahead.popleft()
                else:
                    self._recover(self._peek())
            unclosed = self.open_blocks
            for _ in range(unclosed):
                self._feed(Token("CLOSE_BRACE", "}", self.last.span.after()))
        except TooDeep:
            message = f"this is nested more than {limits.NESTING} levels deep"
            self._report(self.last.span, message, "split it into simpler parts", code="limit")
            raise SpecError(self.mistakes) from None
        items = self.lalr.feed_eof()
        if unclosed:
            self._report_unclosed(items)
        if unclosed or self.misnested:  # checking blocks read at the wrong depth would only mislead
            raise SpecError(self.mistakes)
        return Tree(self.source, items, tuple(self.lexer.comments))

    def _peek(self, distance: int = 0) -> Token:
        while len(self.ahead) <= distance:
            self.ahead.append(next(self.stream, None) or Token(END, "", self.last.span.after()))
        return self.ahead[distance]

    def _feed(self, token: Token) -> bool:
        if token.type == END:
            return False
        try:
            self.lalr.feed_token(token)  # type: ignore[arg-type]  # Lark reads only its `type`
        except lark.UnexpectedToken:
            return False
        self.last = token
        self.open_blocks += (token.type == "OPEN_BRACE") - (token.type == "CLOSE_BRACE")
        if token.type in ("SEMICOLON", "OPEN_BRACE", "CLOSE_BRACE", "BROKEN"):
            self.statement = []
        else:
            self.statement.append(token)
        # No level of nesting takes more than five places on the stack.
        if self.open_blocks > limits.NESTING or len(self.lalr.parser_state.state_stack) > 10 * limits.NESTING:
            raise TooDeep
        return True

    def _recover(self, token: Token) -> None:
        if token.text == "=" and self.statement and self._mend_equals(token):
            return
        if not self.statement and token.type in ("SEMICOLON", "CLOSE_BRACE"):
            what = "closes no block" if token.text == "}" else "ends no setting"
            self._report(token.span, f"this `{token.text}` {what}", "remove it", Fix(token.span, ""))
            self.ahead.popleft()
            self.misnested |= token.text == "}"
            return
        ended = self.last.span.after()
        if self._in_value() and self._at_statement() and self._feed(Token("SEMICOLON", ";", ended)):
            self._report(ended, "this setting does not end with `;`", "add `;`", Fix(ended, ";"))
            return
        if token.type != "INVALID":
            self._report(*self._explanation(token))
        self._skip_statement()

    def _mend_equals(self, token: Token) -> bool:
        kind, text = ("COMPARATOR", "==") if self._in_value() else ("COLON", ":")
        if not self._feed(Token(kind, text, token.span)):
            return False
        message = "`=` does not compare" if text == "==" else "`=` does not set a value"
        self._report(token.span, message, f"write `{text}`", Fix(token.span, text))
        self.ahead.popleft()
        return True

    def _in_value(self) -> bool:
        return any(token.type == "COLON" for token in self.statement)

    def _at_statement(self) -> bool:
        """Whether what comes next looks like a new statement, or the end of a block."""
        kinds = [self._peek(distance).type for distance in range(4)]
        match kinds:
            case ["CLOSE_BRACE" | "$END", *_] | ["WORD", "COLON", *_] | ["WORD", "DOT", "WORD", "COLON"]:
                return True
            case ["WORD", "OPEN_BRACE", *_] | ["WORD", "WORD", "OPEN_BRACE", _]:
                return self._peek().span.line > self.last.span.end_line
        return False

    def _explanation(self, token: Token) -> tuple[Span, str, str]:
        found = "the end of the file" if token.type == END else f"`{token.text[:40]}`"
        span, last = token.span, self.last
        if not self._in_value():
            if token.type in RESERVED:
                return span, f"{found} is reserved and cannot be a name", "choose another name"
            if not self.statement:
                help = "write `key: value;` or `kind Name { ... }`"
                return span, f"expected a setting or a block, but found {found}", help
            help = "write `key: value;` or `kind Name { ... }`; a name is one word, without quotes or hyphens"
            return span, f"expected `:` or `{{` after `{last.text}`, but found {found}", help
        if last.type == "DOT":
            return span, f"expected a name after `.`, but found {found}", "write it as in `work.artist`"
        if last.type == "WORD" and token.text.startswith("."):
            help = 'give the column another name, as in `columns { price: "2020 price"; }`'
            return span, "a name cannot start with a digit", help
        if token.type == "OPEN_BRACE":
            return span, "a value cannot be a block", "a block has no colon, as in `weights { ... }`"
        if last.type not in OPERAND_ENDS and last.type != "NOT":
            help = "write a number, a name, or text in double quotes"
            return span, f"expected a value after `{last.text}`, but found {found}", help
        if last.type == "NOT":
            return span, f"`not` cannot be followed by {found} here", "write `not (a == b)` or `x not in [a]`"
        if token.type in ("COMPARATOR", "IN", "NOT"):
            return span, "comparisons cannot be chained", "join them with `and`, as in `0 < x and x < 1`"
        if opening := self._open_bracket():
            closer = CLOSERS[opening.type]
            message = f"the `{opening.text}` on line {opening.span.line} is still open at {found}"
            return span, message, f"close it with `{closer}`"
        help = "end a setting with `;`, part values with `,`, and put text in double quotes"
        return span, f"{found} cannot follow `{last.text[:40]}`", help

    def _open_bracket(self) -> Token | None:
        opened: list[Token] = []
        for token in self.statement:
            if token.type in CLOSERS:
                opened.append(token)
            elif token.type in ("CLOSE_PAREN", "CLOSE_BRACKET"):
                opened.pop()
        return opened[-1] if opened else None

    def _skip_statement(self) -> None:
        """As yacc does: unwind to where a statement may start, and put `BROKEN` in this one's place."""
        state = self.lalr.parser_state
        while "BROKEN" not in self.lalr.choices():
            state.state_stack.pop()
            state.value_stack.pop()
        start = (self.statement or [self._peek()])[0].span
        depth, moved = 0, bool(self.statement)
        while (token := self._peek()).type != END:
            on_new_line = token.span.line > self.last.span.end_line
            if moved and not depth and (on_new_line or token.type == "CLOSE_BRACE") and self._at_statement():
                break
            self.last, moved = self.ahead.popleft(), True
            depth += (token.type == "OPEN_BRACE") - (token.type == "CLOSE_BRACE")
            if not depth and token.type in ("SEMICOLON", "CLOSE_BRACE"):
                break
        self._feed(Token("BROKEN", "", start.to(self.last.span)))

    def _report_unclosed(self, items: tuple[Item, ...]) -> None:
        """The last `}` is the one that the parser misses, but indentation shows which the author did."""
        blocks = [item for item in walk(items) if isinstance(item, Block)]
        suspects = [block for block in blocks if self._ends_further_out(block) or self._swallows(block)]
        suspects = suspects or [block for block in blocks if block.span.after() == self.last.span]
        culprit = min(suspects, key=lambda block: (block.span.after(), -block.span.line))
        title = " ".join(part.text for part in (culprit.kind, culprit.name) if part)
        span = culprit.kind.span.to(culprit.brace)
        self._report(span, f"`{title}` is never closed", "add `}` where it ends", code="unclosed-block")

    def _indent(self, line: int) -> int:
        text = self.source.lines[line - 1]
        return len(text) - len(text.lstrip())

    def _ends_further_out(self, block: Block) -> bool:
        return self._indent(block.span.end_line) < self._indent(block.span.line)

    def _swallows(self, block: Block) -> bool:
        line = block.span.line
        outdented = [
            i.span.line > line and self._indent(i.span.line) <= self._indent(line) for i in block.items
        ]
        return any(outdented) and not all(outdented)

    def _report(
        self, span: Span, message: str, help: str, fix: Fix | None = None, code: str = "syntax"
    ) -> None:
        self.mistakes.add(self.source, span, code, message, help, fix)
