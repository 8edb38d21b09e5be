import copy
import unicodedata
from pathlib import Path

import pytest

from aesml_compiler import ir
from aesml_compiler.loader import load
from aesml_compiler.printer import show
from aesml_grammar import limits
from aesml_grammar.diagnostics import Source, SpecError
from tests.language.specs import MUSEUM, TWO, codes, condition, errors, loaded, rule, spec


@pytest.mark.parametrize("op", ["<", "<=", ">", ">=", "==", "!="])
def test_each_comparison_is_its_own(op):
    assert condition(f"z.kl {op} 1").op == op


@pytest.mark.parametrize(
    ("written", "grouped"),
    [
        ("z.kl + 2 * z.js > 1", "(z.kl + (2 * z.js)) > 1"),
        ("z.kl - 1 - 2 > -z.js / 2 / 3", "((z.kl - 1) - 2) > (((-z.js) / 2) / 3)"),
        ("not z.kl > 1 or flag.extreme and true", "(not (z.kl > 1)) or (flag.extreme and true)"),
        ("not units in [1]", "units not in [1,]"),
        ("flag.extreme and (true and false)", "(flag.extreme and true) and false"),
        ("units in [3, 1, 2, 1.0]", "units in [1, 2, 3]"),
        ("units > -0", "units > +.0"),
    ],
)
def test_precedence_is_pythons_and_the_ir_is_canonical(written, grouped):
    assert condition(written).model_dump_json() == condition(grouped).model_dump_json()


def test_only_three_words_are_reserved():
    assert show(condition("has(work.order) or has(work.or) and work.in in [work.notes]")).count("work.") == 4
    assert list(loaded(spec(audience="member and { weights { kl: 1; } }")).spec.audience.members) == ["and"]
    assert codes(errors(rule("flag.extreme orflag.boundary"))) == ["syntax"]
    assert "reserved" in errors(spec(audience="member not { weights { kl: 1; } }"))[0].message


@pytest.mark.parametrize("name", ["Société", "संपादक", "編集部"])
def test_names_are_unicode_in_nfc(name):
    audience = f"member {unicodedata.normalize('NFD', name)} {{ weights {{ kl: 1; }} }}"
    assert condition(f"score.{name} > 0", audience=audience).args[0].key == name


def test_strings_have_jsons_escapes():
    assert condition(r'work.a == "\u00e9 \"x\" \\ // “y”"').args[1] == ir.Constant(value='é "x" \\ // “y”')


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_bom_and_line_endings_change_nothing(ending):
    assert loaded("\ufeff" + MUSEUM.replace("\n", ending)).spec == loaded(MUSEUM).spec


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "a.aesml").write_bytes((MUSEUM + "// Musée").encode(encoding))
    with pytest.raises(SpecError, match=r"error\[encoding\]: the file is not UTF-8"):
        load(tmp_path / "a.aesml")


def test_the_look_of_an_error():
    text = MUSEUM.replace("aggregate: summative;", "")
    line = text.split("\n").index("audience Committee {") + 1
    assert str(errors(text)[0]) == (
        "error[undeclared-aggregation]: audience `Committee` has 3 members but does not say "
        "how they combine\n"
        f"  --> spec.aesml:{line}:1\n"
        "   |\n"
        f"{line} | audience Committee {{\n"
        "   | ^^^^^^^^^^^^^^^^^^^^\n"
        "   = help: add `aggregate: summative;` (or `rawlsian`, `majority`, `lexicographic`)"
    )


def test_the_caret_allows_for_wide_characters_and_long_lines():
    lines = str(errors(spec(extra='\t編集: "\x1b[2J" %;'))[-1]).split("\n")
    assert lines[3:5] == ['8 |  編集: "\ufffd[2J" %;', "  |               ^"]
    source, caret = str(errors(rule("true and " * 500 + "oops"))[0]).split("\n")[3:5]
    assert len(source) < 200 and source[caret.index("^") :].startswith("oops;")


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ('"Apache-2.0"', "“Apache-2.0”", "curly quotes, `“` and `”`"),
        ('"Apache-2.0"', '"Apache-2.0”', "curly quotes"),
        ('"Apache-2.0"', "'Apache-2.0'", "single quotes"),
        ("threshold: 0.1", "threshold: 0,1", "takes one value"),
        ("threshold: 0.1", "threshold = 0.1", "`=` does not set"),
        ("threshold: 0.1;", "threshold: 0.1", "does not end with `;`"),
        ("at_most: 1;", "at_most: 1", "does not end with `;`"),
        ("at_most: 1;", "at_most: 1;;", "ends no setting"),
        ('style == "impasto"', 'style = "impasto"', "`=` does not compare"),
        ("2 and not", "2 && not", "`&&`"),
        ("and not flag", "and !flag", "`!`"),
        ("-0.4", "−0.4", "minus sign"),
        ("// The yardstick", "# The yardstick", "`#` does not start a comment"),
        ("threshold:", "treshold:", "`treshold` is not a setting of `norms`"),
        ("weights {\n      painterly", "weigths {\n      painterly", "`weigths` is not a block of `member`"),
        ("member Trustees", "Member Trustees", "`Member` is not a block"),
        ("aggregate: summative", 'aggregate: "summative"', "without quotes"),
        ("painterly: 0.7", "paintrly: 0.7", "names no feature"),
        ("z.mahal_mean > 2", "mahal_mean > 2", "not a known name"),
        ("z.mahal_mean > 2", "z.mahal_men > 2", "names no feature"),
        ("has(work.artist)", "has(wrok.artist)", "not a known name"),
        ("group: work.artist", "group: artist", "takes a column"),
        ("fired.Outlier", "fired.outlier", "names no rule"),
        ('"refer"', '"referred"', "not a verdict"),
        ("aggregate: summative;", "", "does not say how"),
        ("aesml: 1;", "", "has no `aesml`"),
    ],
)
def test_one_slip_gives_one_error_whose_fix_mends_it(right, wrong, words):
    assert right in MUSEUM
    text = MUSEUM.replace(right, wrong, 1)
    (error,) = errors(text)
    assert words in error.message
    assert loaded(Source(text).fixed([error.fix])).spec.digest() == loaded(MUSEUM).spec.digest()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0 < z.kl < 1", "cannot be chained"),
        ("(z.kl > 1", "`(` on line 6 is still open"),
        ("z.kl >", "expected a value after `>`"),
        ("work.2020 > 1", "cannot start with a digit"),
        ("z.kl > 5%", "`%` means nothing"),
        ("z.kl > 1_000", "not a number"),
        ("z.kl\u200b > 1", "U+200B"),
        (r'work.a == "C:\data"', "backslash"),
        (r'work.a == "\ud800"', "not a character"),
    ],
)
def test_syntax_errors_say_what_is_wrong(text, words):
    (error,) = errors(rule(text))
    assert words in error.message


def test_independent_errors_come_at_once_in_file_order():
    found = errors(
        spec(corpus="grup: work.a;", channels="basis: * 2; min_units: 2;", audience=TWO, audit='log: "a;')
    )
    assert [(error.span.line, error.code) for error in found] == [
        (2, "unknown-setting"), (4, "syntax"), (4, "out-of-range"),
        (5, "undeclared-aggregation"), (7, "syntax"),
    ]  # fmt: skip
    assert copy.copy(SpecError(found)).diagnostics == found


def test_whichever_brace_is_missing_its_block_is_named():
    lines, opened = MUSEUM.split("\n"), []
    for index, line in enumerate(lines):
        if line.endswith("{"):
            opened.append(index + 1)
        elif line.strip() == "}":
            (error,) = errors("\n".join(lines[:index] + lines[index + 1 :]))
            assert (error.code, error.span.line) == ("unclosed-block", opened.pop())


@pytest.mark.parametrize(
    "text",
    [
        rule("(" * 100_000),
        rule("not " * 100_000 + "true"),
        rule("1 + " * 100_000 + "1 > 0"),
        rule("abs(" * 70 + "1" + ")" * 70 + " > 0"),
        spec(extra="a {" * 100_000),
        spec(threshold="1e999999999"),
        spec(threshold="9" * 100_000),
        spec(threshold="1e100 * 1e100"),
        spec(extra="%;" * 100_000),
        spec(extra=" " * limits.SIZE),
    ],
    ids=range(10),
)
def test_a_spec_past_a_limit_is_refused(text):
    found = errors(text)
    assert "limit" in codes(found) and len(found) <= limits.ERRORS + 1


def test_a_huge_file_is_not_read_to_its_end():
    with Path("huge.aesml").open("wb") as file:
        file.truncate(2**36)
    with pytest.raises(SpecError, match="larger than 1,000,000 bytes"):
        load(Path("huge.aesml"))


def test_a_spec_at_the_limits_survives_json():
    deep = "abs(" * (limits.NESTING - 2) + "z.kl" + ")" * (limits.NESTING - 2)
    whole = loaded(rule(f"{deep} > 1e100" + " or flag.extreme" * 2000)).spec
    assert ir.Spec.model_validate_json(whole.model_dump_json()) == whole
