import subprocess
import sys
from pathlib import Path

import pytest

from aesml_compiler.proofs import findings, questions
from tests.mediate.makers import ONE, spec

OPPOSED = "member A { weights { kl: 1; } } member B { weights { kl: -1; } }"
MUSEUM = Path(__file__).parents[2] / "specs" / "museum.aesml"


def found(rules, audience=ONE, threshold=0):
    return [(f.code, f.path[-1]) for f in findings(spec(audience, f"threshold: {threshold};\n{rules}"))]


@pytest.mark.parametrize(
    "condition",
    [
        "z.kl > 2 and z.kl < 1",
        "percentile.kl > 100",
        "nearest.similarity > 1",
        "value.tv > 1",
        "se.kl < 0",
        "units < 16",
        'work.artist == ""',
        'work.a == "Straße" and work.a != " STRASSE"',
        "work.price > 1 and not has(work.price)",
        "work.price / 0 > 1",
        "z.coherence > z.pair_sim_mean",
        "z.trajectory > 1 and z.step_mean < 1 and z.step_std < 1",
        "z.kl * 0.1 + z.kl * 0.2 > z.kl * 0.3",
        "score > 1 and z.coherence < 1",
        "flag.disagreement",
        "flag.gauge_drift",
    ],
)
def test_a_rule_that_can_never_fire(condition):
    assert ("rule-never-fires", "R") in found(f"referral R {{ when: {condition}; }}")


@pytest.mark.parametrize(
    "condition",
    [
        "percentile.kl >= 100",
        "work.a * work.a == 2",
        "has(work.price) and not (work.price > 0)",
        "units == 16",
    ],
)
def test_a_rule_that_can_go_either_way(condition):
    assert found(f"referral R {{ when: {condition}; }}") == []


def test_a_rule_that_always_fires_also_closes_the_norms():
    closed = [("rule-always-fires", "R"), ("nothing-accepted", "norms")]
    assert found('prohibition R { when: work.a != "x" or work.a != "y"; }') == closed
    assert found("obligation R { require: work.year < 1800 and work.year > 1900; }") == closed
    assert found("obligation R { require: z.kl > 0 or z.kl <= 0; }") == [("rule-never-fires", "R")]


@pytest.mark.parametrize(
    ("first", "second", "spare"),
    [
        ("prohibition A { when: z.kl > 3; }", "prohibition B { when: z.kl > 2; }", "A"),
        ("prohibition A { when: z.kl > 2; }", "obligation B { require: z.kl <= 2; }", "B"),
        ("prohibition A { when: z.kl > 2; }", "referral B { when: z.kl > 3 and work.price > 1; }", "B"),
        ("referral A { when: z.kl > 2; }", "prohibition B { when: z.kl > 3; }", None),
        ("prohibition A { when: z.kl > 2; }", "prohibition B { when: z.js > 3; }", None),
        # Where the price is empty, only B refers the work.
        (
            "prohibition A { when: z.kl > 2 and has(work.price); }",
            "referral B { when: z.kl > 3 and work.price > 1; }",
            None,
        ),
    ],
)
def test_redundancy(first, second, spare):
    assert found(f"{first}\n{second}") == ([("redundant-rule", spare)] if spare else [])


def test_one_of_several_equal_rules_stays():
    rules = "\n".join(f"referral {name} {{ when: z.kl > 1; }}" for name in "CAB")
    assert found(rules) == [("redundant-rule", "A"), ("redundant-rule", "B")]


def test_norms_that_accept_nothing_name_only_their_causes():
    rules = """obligation Old { require: work.year < 1900; } prohibition Early { when: work.year < 1950; }
        referral Far { when: z.kl > 2 or z.kl < -2; }"""
    (finding,) = findings(spec(ONE, f"threshold: 0; {rules}"))
    assert (
        finding.message == "no work can be accepted under `Rules`: none can pass `Early` and `Old` together"
    )


@pytest.mark.parametrize(
    ("audience", "rules", "threshold", "closed"),
    [
        (f"{OPPOSED} aggregate: rawlsian;", "", 0.1, True),
        (f"{OPPOSED} aggregate: rawlsian;", "", 0, False),
        (f"{OPPOSED} aggregate: summative;", "", 0.1, True),
        (f"{OPPOSED} aggregate: majority;", "", 0.1, True),
        (f"{OPPOSED} aggregate: lexicographic; priority: A, B;", "", 0.1, False),
        (ONE, "prohibition R { when: z.coherence > 1; }", 2, True),
        (ONE, "compare: whole_corpus;", 6, True),
        (ONE, "obligation R { require: flag.extreme; }", 0, True),
        ("member A { recuse: units > 1; weights { kl: 1; } }", "", 0, True),
        ('member A { ratings: "r.csv"; }', "prohibition R { when: z.kl > 0; }", 3, False),
    ],
)
def test_whether_the_threshold_can_be_reached(audience, rules, threshold, closed):
    assert found(rules, audience, threshold) == [("nothing-accepted", "norms")] * closed


def test_questions_grow_as_the_rules_do_and_still_find_a_neighbour(monkeypatch):
    asked, impossible = [], questions.Questions._impossible
    monkeypatch.setattr(questions.Questions, "_impossible", lambda *a: asked.append(1) or impossible(*a))
    rules = [f'prohibition R{i} {{ when: work.artist == "Artist {i}"; }}' for i in range(150)]
    rules.append('referral Again { when: work.artist == "ARTIST 77" and z.kl > 1; }')
    assert found("\n".join(rules)) == [("redundant-rule", "Again")]
    assert len(asked) <= 4 * len(rules)


def test_what_runs_out_of_steps_is_not_claimed(monkeypatch):
    monkeypatch.setattr(questions, "STEPS", 1)
    assert found("referral R { when: z.kl + z.js > 2 and z.kl < 1 and z.js < 1; }") == []


@pytest.mark.parametrize(
    ("arguments", "solver"), [(["lint"], False), (["diff", MUSEUM], False), (["diff", "x"], True)]
)
def test_only_a_proof_imports_z3_and_nothing_imports_numpy(arguments, solver):
    Path("x").write_text(MUSEUM.read_text().replace("credence: 2", "credence: 4"))
    command = [sys.executable, "-X", "importtime", "-m", "erisml_aes", *arguments, MUSEUM]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert imported & {"z3", "numpy", "torch"} == ({"z3"} if solver else set())
