"""The one layout of a spec. It keeps the order of things, their spelling, and every comment."""

from bisect import bisect_left

from aesml_grammar.diagnostics import Span, SpecError
from aesml_grammar.errors import AesmlError
from aesml_grammar.nodes import Block, Expression, Item, Operation, Setting, Tree, shape
from aesml_grammar.parser import parse

WIDTH = 100
INDENT = "  "
PASSES = 4


def formatted(text: str, file: str = "<spec>") -> str:
    """Raises `SpecError` for a syntax error. Unknown settings and the like are no obstacle."""
    tree = parse(text, file)
    meaning = _meaning(tree)
    # A comment that moves out of an expression lets it fit on one line, so one pass may not settle.
    for _ in range(PASSES):
        laid_out = _Layout(tree).text()
        if laid_out == tree.source.text:
            return laid_out
        try:
            tree = parse(laid_out, file)
        except SpecError:
            break
        if _meaning(tree) != meaning:
            break
    raise AesmlError(
        f"`{file}` was left as it is: formatting would have changed what it says",
        "this is a fault in the formatter; please report it with the spec",
    )


def _meaning(tree: Tree) -> object:
    return [shape(item) for item in tree.items], [comment.text for comment in tree.comments]


def flat(node: Expression) -> str:
    """An expression on one line."""
    if not isinstance(node, Operation):
        return node.text
    parts = [flat(arg) for arg in node.args]
    if node.op == "call":
        return f"{parts[0]}({', '.join(parts[1:])})"
    if node.op in ("()", "[]"):
        return node.op[0] + ", ".join(parts) + node.op[1]
    return _prefix(node) + parts[0] if len(parts) == 1 else f" {node.op} ".join(parts)


def _prefix(node: Operation) -> str:
    return "not " if node.op == "not" else node.op


def _stands_apart(item: Item) -> bool:
    return isinstance(item, Block) and item.name is not None


class _Layout:
    """Writes lines in order. Starting one first writes the comments that came before it in the source."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.places = [comment.span for comment in tree.comments]
        self.written = 0
        """Comments."""
        self.lines: list[str] = []
        self.just_opened = True

    def text(self) -> str:
        self._items(self.tree.items, 0)
        self._comments(Span(len(self.tree.source.lines) + 1, 1, 0, 0), 0)
        return "".join(line + "\n" for line in self.lines)

    def _items(self, items: tuple[Item, ...], depth: int) -> None:
        for index, item in enumerate(items):
            apart = index > 0 and (_stands_apart(item) or _stands_apart(items[index - 1]))
            self._line(item.span, depth, apart)
            if isinstance(item, Block):
                self._block(item, depth)
            elif isinstance(item, Setting):
                self._setting(item, depth)

    def _block(self, block: Block, depth: int) -> None:
        self.lines[-1] += " ".join(part.text for part in (block.kind, block.name) if part) + " {"
        if not block.items and not self._commented(block.span):
            self.lines[-1] += "}"
            return
        self.just_opened = True
        self._items(block.items, depth + 1)
        self._close(block.span, depth, "}")

    def _setting(self, setting: Setting, depth: int) -> None:
        self.lines[-1] += f"{setting.key.text}:"
        values, last = setting.values, setting.values[-1]
        if len(values) == 1 and not self._commented(setting.span.to(last.span.before())):
            self.lines[-1] += " "
            self._expression(last, depth, depth + 1)
        elif self._fits(line := " " + ", ".join(map(flat, values)), setting.span.to(last.span)):
            self.lines[-1] += line
        else:
            self._list(values, depth + 1)
            self.lines[-1] = self.lines[-1].removesuffix(",")
        self.lines[-1] += ";"

    def _expression(self, node: Expression, depth: int, hanging: int) -> None:
        """`depth` is that of the current line, and `hanging` that of a chain's further lines."""
        text = flat(node)
        if not isinstance(node, Operation) or self._fits(text, node.span):
            self.lines[-1] += text
        elif node.op in ("and", "or"):
            self._expression(node.args[0], depth, hanging + 1)
            for arg in node.args[1:]:
                self._line(arg.span, hanging)
                self.lines[-1] += f"{node.op} "
                self._expression(arg, hanging, hanging + 1)
        elif node.op == "()":
            self.lines[-1] += "("
            self._line(node.args[0].span, depth + 1)
            self._expression(node.args[0], depth + 1, depth + 1)
            self._close(node.span, depth, ")")
        elif node.op in ("[]", "call"):
            listed = node.op == "[]"
            self.lines[-1] += "[" if listed else f"{flat(node.args[0])}("
            self._list(node.args if listed else node.args[1:], depth + 1)
            self._close(node.span, depth, "]" if listed else ")")
        elif len(node.args) == 1:
            self.lines[-1] += _prefix(node)
            self._expression(node.args[0], depth, hanging)
        else:
            self._expression(node.args[0], depth, hanging)
            self.lines[-1] += f" {node.op} "
            self._expression(node.args[1], depth, hanging)

    def _list(self, values: tuple[Expression, ...], depth: int) -> None:
        for value in values:
            self._line(value.span, depth)
            self._expression(value, depth, depth + 1)
            self.lines[-1] += ","

    def _fits(self, text: str, span: Span) -> bool:
        return len(self.lines[-1]) + len(text) < WIDTH and not self._commented(span)

    def _commented(self, span: Span) -> bool:
        return bisect_left(self.places, span[:2]) < bisect_left(self.places, span[2:])

    def _line(self, span: Span, depth: int, apart: bool = False) -> None:
        if self._comments(span, depth, apart):
            self._blank()
        self.lines.append(INDENT * depth)
        self.just_opened = False

    def _close(self, span: Span, depth: int, closer: str) -> None:
        self._comments(span.after(), depth + 1)
        self.lines.append(INDENT * depth + closer)
        self.just_opened = False

    def _comments(self, before: Span, depth: int, apart: bool = False) -> bool:
        """Returns whether a blank line is due. One beside a comment is kept: it shows what is meant."""
        source, first = self.tree.source.lines, self.written
        while self.written < len(self.places) and self.places[self.written][:2] < before[:2]:
            text, (line, column, *_) = self.tree.comments[self.written]
            if self.written == first and self.lines and source[line - 1][: column - 1].strip():
                self.lines[-1] += f" {text}"
            else:
                if apart or (line > 1 and not source[line - 2].strip()):
                    self._blank()
                self.lines.append(INDENT * depth + text)
                self.just_opened = False
                apart = line < len(source) and not source[line].strip()
            self.written += 1
        return apart

    def _blank(self) -> None:
        if not self.just_opened:
            self.lines.append("")
