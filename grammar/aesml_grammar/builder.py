"""What each rule of the grammar builds."""

from typing import Any

import lark

from aesml_grammar import limits
from aesml_grammar.diagnostics import Span
from aesml_grammar.lexer import Token
from aesml_grammar.nodes import Block, Broken, Expression, Item, Literal, Name, Operation, Setting


class TooDeep(Exception):
    pass


def _operation(op: str, args: tuple[Expression, ...], span: Span) -> Operation:
    depth = 1 + max((arg.depth for arg in args if isinstance(arg, Operation)), default=0)
    if depth > limits.NESTING:
        raise TooDeep
    return Operation(op, args, span, depth)


def _items(parts: tuple[Any, ...]) -> tuple[Item, ...]:
    return tuple(Broken(part.span) if isinstance(part, Token) else part for part in parts)


@lark.v_args(inline=True)
class Builder(lark.Transformer):
    def start(self, *items: Any) -> tuple[Item, ...]:
        return _items(items)

    def block(self, kind: Token, name: Token | None, brace: Token, *rest: Any) -> Block:
        named = self.name(name) if name else None
        return Block(self.name(kind), named, _items(rest[:-1]), kind.span.to(rest[-1].span), brace.span)

    def setting(self, key: Name, *rest: Any) -> Setting:
        return Setting(key, rest[:-1], key.span.to(rest[-1].span))

    def disjunction(self, *parts: Any) -> Operation:
        return _operation(parts[1].text, parts[::2], parts[0].span.to(parts[-1].span))

    conjunction = infix = disjunction

    def not_in(self, left: Expression, _not: Token, _in: Token, right: Expression) -> Operation:
        return _operation("not in", (left, right), left.span.to(right.span))

    def prefix(self, op: Token, operand: Expression) -> Operation:
        return _operation(op.text, (operand,), op.span.to(operand.span))

    def call(self, function: Token, _open: Token, *rest: Any) -> Operation:
        return _operation("call", (self.name(function), *rest[:-1]), function.span.to(rest[-1].span))

    def enclosed(self, opening: Token, *rest: Any) -> Operation:
        return _operation(opening.text + rest[-1].text, rest[:-1], opening.span.to(rest[-1].span))

    def literal(self, token: Token) -> Literal:
        return Literal(token.value, token.text, token.span)

    def name(self, *words: Token) -> Name:
        return Name(".".join(word.text for word in words), words[0].span.to(words[-1].span))
