"""Expressions, type-checked and lowered. `None` stands for one whose error is already reported."""

from collections.abc import Sequence
from fractions import Fraction
from typing import cast

from aesml_compiler import constants, ir
from aesml_compiler.advice import listed, near
from aesml_compiler.ir import VERDICTS
from aesml_compiler.sections import File
from aesml_compiler.vocabulary import Scope, Vocabulary
from aesml_grammar import nodes
from aesml_grammar.diagnostics import Fix

FUNCTIONS = ("has", "abs", "min", "max")
NUMERIC = ("+", "-", "*", "/", "neg", "abs", "min", "max")
WORDS = {"number": "a number", "text": "text", "truth": "a condition"}
Lowered = ir.Constant | ir.Name | ir.Apply


def type_of(expression: Lowered) -> ir.Type:
    match expression:
        case ir.Constant(value=value):
            return "truth" if isinstance(value, bool) else "text" if isinstance(value, str) else "number"
        case ir.Name(type=kind):
            return kind
    return "number" if expression.op in NUMERIC else "truth"


def _is_cell(expression: Lowered) -> bool:
    return isinstance(expression, ir.Name) and expression.root == "work"


def _apply(op: str, args: Sequence[Lowered | None]) -> ir.Apply | None:
    lowered = tuple(arg for arg in args if arg is not None)
    return ir.Apply(op=cast(ir.Operator, op), args=lowered) if len(lowered) == len(args) else None


class Expressions:
    def __init__(self, vocabulary: Vocabulary, scope: Scope, file: File) -> None:
        self.vocabulary = vocabulary
        self.scope = scope
        self.file = file

    def lower(self, node: nodes.Expression, wanted: ir.Type) -> Lowered | None:
        return self._as(wanted, node, self._lower(node))

    def _as(self, wanted: ir.Type, node: nodes.Expression, lowered: Lowered | None) -> Lowered | None:
        if lowered is None or type_of(lowered) == wanted:
            return lowered
        help = {
            "number": "a number has no quotes, `<` orders only numbers, and both sides of `==` are alike",
            "text": "put text in double quotes; both sides of a comparison must be alike",
            "truth": "compare it with something, as in `z.kl > 1`",
        }[wanted]
        found = WORDS[type_of(lowered)]
        if isinstance(lowered, ir.Name) and _is_cell(lowered):
            if wanted == "number":
                self.vocabulary.numeric.add(lowered.key)
                return ir.Name(root="work", key=lowered.key, type="number")
            found, cell = "a cell", f"work.{lowered.key}"
            help = f'a cell holds text or a number: write `has({cell})` or `{cell} == "yes"`'
        self.file.error(node.span, "type-mismatch", f"this is {found}, where {WORDS[wanted]} is needed", help)
        return None

    def _lower(self, node: nodes.Expression) -> Lowered | None:
        match node := constants.bare(node):
            case nodes.Literal(value):
                return ir.Constant(value=float(value) if isinstance(value, Fraction) else value)
            case nodes.Name():
                return self.vocabulary.resolve(node, self.scope, self.file)
            case nodes.Operation("and" | "or" | "not" as op, args):
                lowered = [self.lower(arg, "truth") for arg in args]
                return _apply(op, lowered if op == "not" else _flattened(op, lowered))
            case nodes.Operation("+", (operand,)):
                return self.lower(operand, "number")
            case nodes.Operation("-", (operand,)):
                negated = self.lower(operand, "number")
                if isinstance(negated, ir.Constant):
                    return ir.Constant(value=0.0 - float(negated.value))
                return _apply("neg", [negated])
            case nodes.Operation("==" | "!=" as op, args):
                return _apply(op, self._alike(args))
            case nodes.Operation("in" | "not in" as op, (left, right)):
                member = self._membership(left, constants.bare(right))
                return member if op == "in" else _apply("not", [member])
            case nodes.Operation("call", (nodes.Name() as function, *operands)):
                return self._call(node, function, operands)
            case nodes.Operation("[]"):
                help = 'write it as in `work.genre in ["a", "b"]`'
                self.file.error(node.span, "type-mismatch", "a list can only follow `in`", help)
                return None
        return _apply(node.op, [self.lower(arg, "number") for arg in node.args])

    def _alike(self, args: Sequence[nodes.Expression]) -> list[Lowered | None]:
        """Operands of one type. A cell takes that of the others."""
        lowered = [self._lower(arg) for arg in args]
        typed = [type_of(operand) for operand in lowered if operand and not _is_cell(operand)]
        if not typed:
            typed = [self._common_type([cell.key for cell in lowered if isinstance(cell, ir.Name)])]
        if any(isinstance(operand, ir.Name) and operand.root == "verdict" for operand in lowered):
            self._check_verdicts(args)
        return [self._as(typed[0], arg, operand) for arg, operand in zip(args, lowered, strict=True)]

    def _common_type(self, columns: list[str]) -> ir.Type:
        if not self.vocabulary.numeric.isdisjoint(columns):
            return "number"
        for column in columns[1:]:
            self.vocabulary.compared[column].add(columns[0])
            self.vocabulary.compared[columns[0]].add(column)
        return "text"

    def _check_verdicts(self, args: Sequence[nodes.Expression]) -> None:
        for arg in map(constants.bare, args):
            if isinstance(arg, nodes.Literal) and isinstance(arg.value, str):
                if arg.value.strip().casefold() in VERDICTS:
                    continue
                meant = near(arg.value, VERDICTS)
                fix = Fix(arg.span, f'"{meant}"') if meant else None
                help = f"did you mean `{meant}`?" if meant else f"write {listed(VERDICTS)}"
                self.file.error(arg.span, "invalid-value", f"`{arg.value}` is not a verdict", help, fix)

    def _membership(self, left: nodes.Expression, right: nodes.Expression) -> Lowered | None:
        if not (isinstance(right, nodes.Operation) and right.op == "[]" and right.args):
            help = 'write it as in `work.genre in ["a", "b"]`'
            self.file.error(right.span, "type-mismatch", "`in` needs a list of one value or more", help)
            return None
        sought, *options = self._alike([left, *right.args])
        distinct = {_rank(option): option for option in options}
        return _apply("in", [sought, *(distinct[rank] for rank in sorted(distinct))])

    def _call(
        self, node: nodes.Expression, function: nodes.Name, args: list[nodes.Expression]
    ) -> Lowered | None:
        name = function.text
        if name not in FUNCTIONS:
            self.file.unknown(function.span, name, FUNCTIONS, "unknown-name", f"`{name}` is not a function")
        elif name == "has":
            cell = self._lower(args[0]) if len(args) == 1 else ir.Constant(value="")
            if cell is None or _is_cell(cell):
                return _apply("has", [cell])
            self.file.error(node.span, "type-mismatch", "`has` takes one column", "write `has(work.COLUMN)`")
        elif len(args) == 1 if name == "abs" else len(args) > 1:
            return _apply(name, [self.lower(arg, "number") for arg in args])
        else:
            takes, example = (
                ("one number", "z.kl") if name == "abs" else ("two numbers or more", "z.kl, z.js")
            )
            self.file.error(
                node.span, "type-mismatch", f"`{name}` takes {takes}", f"write `{name}({example})`"
            )
        return None


def _flattened(op: str, args: list[Lowered | None]) -> list[Lowered | None]:
    return [
        part for arg in args for part in (arg.args if isinstance(arg, ir.Apply) and arg.op == op else [arg])
    ]


def _rank(option: Lowered | None) -> tuple[int, bool | float | str]:
    """Constants in their own order, then the rest. All the constants of a list have one type."""
    return (0, option.value) if isinstance(option, ir.Constant) else (1, repr(option))
