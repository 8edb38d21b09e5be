"""Values that are known when the spec is read. Numbers are exact, so `1/3` is a third."""

import operator
from collections.abc import Callable
from fractions import Fraction

from aesml_grammar import limits
from aesml_grammar.nodes import Expression, Literal, Name, Operation

ARITHMETIC: dict[str, Callable[[Fraction, Fraction], Fraction]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
}  # fmt: skip
LARGEST = 10 ** (limits.EXPONENT + limits.DIGITS)


def bare(node: Expression) -> Expression:
    """Without its outer parentheses."""
    while isinstance(node, Operation) and node.op == "()":
        node = node.args[0]
    return node


def number(node: Expression) -> Fraction:
    """Raises `TypeError` for anything but arithmetic on numbers, and `ArithmeticError` as Python does."""
    match bare(node):
        case Literal(Fraction() as value):
            return value
        case Operation("+" | "-" as op, (operand,)):
            return ARITHMETIC[op](Fraction(0), number(operand))
        case Operation(op, (left, right)) if op in ARITHMETIC:
            value = ARITHMETIC[op](number(left), number(right))
            if max(abs(value.numerator), value.denominator) > LARGEST:
                raise OverflowError
            return value
        case Operation("call", (Name("abs"), operand)):
            return abs(number(operand))
        case Operation("call", (Name("min" | "max" as function), *operands)) if len(operands) > 1:
            return (min if function == "min" else max)(map(number, operands))
    raise TypeError
