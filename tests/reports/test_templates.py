"""The institution's own report, and letters."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from aesml_grammar.errors import AesmlError
from aesml_runtime.reports.custom import CONTEXT, Custom, check
from aesml_runtime.reports.letters import file_stem
from tests.reports.documents import AWKWARD, EXAMPLE_LETTER, batch, page, words
from tests.support import NORMS, read_table


def rendered(source, name, title):
    Custom(source, name, "letter").write(Path("out"), {"title": title})
    return Path("out").read_text(encoding="utf-8-sig")


@pytest.mark.parametrize(
    ("name", "title", "expected"),
    [
        ("a.html.j2", "<b>&", "&lt;b&gt;&amp;"),
        ("a.HTML", "<b>", "&lt;b&gt;"),
        ("a.md.jinja", "*a* <b> & c", r"\*a\* \<b\> & c"),
        ("a.j2", "a & <b>\nBcc: c", "a & <b> Bcc: c"),
        ("a.csv.j2", '=1+"1"', '"\'=1+""1"""'),
        ("a.tex.j2", r"\input{x} 5%", r"\textbackslash{}input\{x\} 5\%"),
        ("a.rtf.j2", "{é}", r"\u123?\u233?\u125?"),
        ("a.json.j2", 'a"b', r"a\"b"),
    ],
)
def test_text_is_escaped_once_for_the_type_of_file(name, title, expected):
    assert rendered("{{ title }}", name, title) == expected
    assert rendered("{% macro m(x) %}{{ x }}{% endmacro %}{{ m(title) }}", name, title) == expected


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("a\n{% if %}", "a.md", "`a.md`, line 2"),
        ("{{ title | nonsense }}", "a.md", "No filter named 'nonsense'"),
        ("{{ titel }}", "a.md", "did you mean `title`?"),
        ("{{ records }}", "a.md", "reads `records`, which it is not given"),
        ("{% include 'b.md' %}", "a.md", "uses `include`"),
        ("", "a.docx", "`.docx` files"),
    ],
)
def test_a_faulty_letter_is_refused_before_any_run(source, name, message):
    with pytest.raises(AesmlError, match=re.escape(message)):
        check(source, name, "letter")


@pytest.mark.parametrize(
    ("source", "message"),
    [("\n{{ title.__class__ }}", "line 2: .*unsafe"), ("{{ title / 0 }}", "line 1: unsupported operand")],
)
def test_a_fault_while_rendering_names_its_line(source, message):
    with pytest.raises(AesmlError, match=message):
        rendered(source, "a.txt", "x")


def test_the_example_letter_tells_each_submitter_their_outcome(tmp_path):
    def change(rows):
        rows[0]["artist"], rows[1]["path"], rows[2]["title"] = "", "missing.npy", AWKWARD[3]

    templates = {"letter.md.j2": EXAMPLE_LETTER.read_text(encoding="utf-8")}
    records = batch(tmp_path, templates=templates, change=change, audit='letter: "letter.md.j2";')
    letters = [words(page(f"results/letters/{record['id']}.md")) for record in records]
    assert "Dear submitter" in letters[0] and "It must be attributed." in letters[0]
    assert "not able to assess" in letters[1] and AWKWARD[3] in letters[2]
    assert ["glad to say" in letter for letter in letters] == [record["selected"] for record in records]


def test_nothing_that_a_letter_is_given_names_a_member_or_another_work(tmp_path):
    everything = "".join(f"{{{{ {name} }}}}\n" for name in CONTEXT["letter"] if name != "confidential")
    audience = """
      member Curators { weights { divergence: 1; } recuse: work.price > 4000; }
      member Old_Trustees { weights { coherence: 1; divergence: -1; } }
      aggregate: rawlsian;"""
    norms = NORMS + 'prohibition Veto { when: work.genre == "west"; because: "The old trustees object."; }'
    records = batch(
        tmp_path,
        templates={"letter.txt": everything},
        change=lambda rows: rows[0].update(price="ask"),
        audience=audience,
        norms=norms,
        audit='letter: "letter.txt";',
    )
    assert {"recusal", "prohibition", "threshold"} <= {
        r["kind"] for record in records for r in record["reasons"]
    }
    for record in records:
        letter = Path(f"results/letters/{record['id']}.txt").read_text(encoding="utf-8")
        assert not re.search("(?i)curators|trustees", letter)
        assert set(re.findall(r"(?:offers|corpus)-\d+", letter)) == {record["id"]}


def test_a_letter_can_ask_for_the_whole_record(tmp_path):
    source = "{{ confidential.judgment.members | tojson }}"
    [record, *_] = batch(tmp_path, templates={"l.json.j2": source}, audit='letter: "l.json.j2";')
    assert json.loads(Path("results/letters/offers-000.json").read_text()) == record["judgment"]["members"]


def test_file_names_are_safe_and_distinct_on_any_system():
    ids = [
        "a",
        "A",
        "á",
        "a.",
        "../a",
        "/a",
        "a/b",
        "a\\b",
        "con",
        "..",
        "漢字",
        "汉字",
        "x" * 300,
        "x" * 301,
        "-a",
    ]
    stems = [file_stem(id) for id in ids]
    assert len(set(stems)) == len(ids) and stems[0] == "a" and "con" not in stems
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,100}", stem) for stem in stems)


def test_the_institutions_report_sees_every_record_and_displaces_none_of_ours(tmp_path):
    source = (
        "id,title,of\n{% for record in records %}{{ record.id }},{{ record.title }},{{ records | length }}\n"
        "{% endfor %}{% for pick in shortlist %}"
        "{{ pick.id }},{{ pick.work.artist }},{{ counts.selected }}\n{% endfor %}"
    )
    audit = 'formats: csv; template: "results.csv.j2";'
    records = batch(tmp_path, templates={"results.csv.j2": source}, audit=audit)
    rows, picks = read_table(Path("results/custom-results.csv")), [r["id"] for r in records if r["selected"]]
    assert [row["id"] for row in rows] == [record["id"] for record in records] + picks
    assert rows[0] == {"id": "offers-000", "title": "Study 0", "of": "12"} and rows[-1]["of"] == str(
        len(picks)
    )
    assert "verdict" in read_table(Path("results/results.csv"))[0]


def test_a_letter_says_too_short_in_plain_words(tmp_path):
    np.save(tmp_path / "short.npy", np.ones((3, 24)))
    letter = {"templates": {"l.txt": "{{ reasons[0] }}"}, "audit": 'letter: "l.txt";'}
    batch(tmp_path, change=lambda rows: rows[0].update(path="short.npy"), **letter)
    assert Path("results/letters/offers-000.txt").read_text() == "It is too short for us to measure."


@pytest.mark.parametrize("ethics", ["", "ethics E { blind: true; }", "ethics E { protected: work.price; }"])
def test_prices_are_shown_beside_a_budget_unless_they_are_guarded(ethics, tmp_path):
    norms = "threshold: -9; quota Budget { total: work.price; at_most: 5000; }"
    records = batch(tmp_path, norms=norms, audit="formats: html, markdown, csv;", extra=ethics)
    prices = [int(row["price"]) for row in read_table(tmp_path / "offers.csv")]
    spent = sum(price for price, record in zip(prices, records, strict=True) if record["selected"])
    for name in ("results/report.html", "results/report.md"):
        assert "Left out by the quota Budget." in words(page(name))
        assert (f"comes to {spent:,}, of the 5,000" in words(page(name))) == (not ethics)
    assert ("work.price" in read_table(Path("results/results.csv"))[0]) == (not ethics)
