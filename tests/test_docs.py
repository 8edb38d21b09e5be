"""Every spec, command and Python example in the docs is run, on generated paintings and the real model."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from aesml_compiler.loader import load
from aesml_grammar.parser import parse

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```([a-z ]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    folder = tmp_path_factory.mktemp("collection")
    subprocess.run([sys.executable, ROOT / "examples/generate.py", folder, "paintings"], check=True)
    shutil.copy(ROOT / "specs/museum.aesml", folder)
    return folder


def succeeds(*arguments):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert done.returncode == 0, f"{arguments[-1]}\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, collection, tmp_path):
    shutil.copytree(collection, tmp_path, dirs_exist_ok=True)
    program = ""
    for kind, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if kind == "aesml":
            (tmp_path / "example.aesml").write_text(text, encoding="utf-8")
            load(tmp_path / "example.aesml")
        elif kind == "aesml fragment":
            parse(text)
        elif kind == "console":
            commands = [line[2:] for line in text.splitlines() if line.startswith("$ ")]
            succeeds("bash", "-e", "-o", "pipefail", "-c", "\n".join(commands))
        elif kind == "python":
            program += text
    if program:
        succeeds(sys.executable, "-c", program)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", re.sub(r"`[^`\n]*`", "", prose))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
