"""`fmt`, `lint` and `diff` as whole processes, and how `lint` grows with a spec."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from aesml_compiler.lint import lint
from benchmarks.bench import Bench, Figure, timed

MUSEUM = Path(__file__).parents[2] / "specs" / "museum.aesml"
FLOOR = "import click, lark, pydantic\nclass Model(pydantic.BaseModel):\n    field: int"
RULES = {
    "a column each": "work.c{i} > {i}",
    "one column": 'work.artist == "Artist {i}"',
    "one feature, nested": "z.kl > {i} / 100 and work.year < {i}",
    "the score": "score > {i} and z.mahal_mean - z.kl < 1 / {i}",
}


def run(bench: Bench) -> Iterator[Figure]:
    repeats = 2 if bench.quick else 9
    old, new = Path(shutil.copy(MUSEUM, "old.aesml")), Path("new.aesml")
    new.write_text(old.read_text(encoding="utf-8").replace("credence: 2", "credence: 4"), encoding="utf-8")
    floor, _ = timed(partial(_python, "-c", FLOOR), repeats)
    note = "the baseline imports click and Lark and defines one pydantic model"
    for arguments, most in ((["fmt", "--check", old], 2.5), (["lint", old], 2.5), (["diff", old, new], 4)):
        seconds, _ = timed(partial(_python, "-m", "erisml_aes", *arguments), repeats)
        yield Figure(f"{arguments[0]}, whole process", seconds, baseline=floor, target=1 / most, note=note)

    lines = 1000 if bench.quick else 5000
    for shape, condition in RULES.items():
        small, large = (timed(partial(lint, _grown(n, condition)), 2)[0] for n in (lines // 5, lines))
        note = f"{small:.2f} s for {lines // 5:,} lines, {large:.2f} s for {lines:,}"
        yield Figure(
            f"lint of five times the lines, rules on {shape}", large / small, "x", limit=6, note=note
        )


def _python(*arguments: str | Path) -> None:
    """With bytecode kept, as after an install. Without it, both sides would mostly time Python's compiler."""
    environment = os.environ | {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(Path.cwd() / "bytecode"),
    }
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=environment)


def _grown(lines: int, condition: str) -> Path:
    rules = "".join(
        f'  referral Rule{i} {{\n    when: {condition.format(i=i)};\n    because: "Reason {i}.";\n  }}\n\n'
        for i in range(1, lines // 5 + 1)
    )
    path = Path(f"grown-{lines}.aesml")
    path.write_text(
        MUSEUM.read_text(encoding="utf-8").replace("  quota ", f"{rules}  quota ", 1), encoding="utf-8"
    )
    return path
