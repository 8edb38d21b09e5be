from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from aesml_compiler.edits import Edits, edited, rewritten
from aesml_compiler.ir import AGGREGATES
from aesml_grammar.errors import AesmlError
from aesml_grammar.parser import parse
from tests.language.specs import MUSEUM, loaded, spec

MEMBERS = ["Curators", "Trustees", "Visitors"]
RANKED = MUSEUM.replace(
    "aggregate: summative;",
    "aggregate: lexicographic; tolerance: 1;\npriority: Visitors, // first\nCurators;",
)
TEXTS = [
    MUSEUM,
    RANKED,
    'extends: "base.aesml"; // with no line ending',
    'extends: "base.aesml"; audience Committee { aggregate: majority; member Trustees {} }',
]
amounts = st.fractions(Fraction(1, 10), 5, max_denominator=30) | st.floats(0.001, 9)
edits = st.builds(
    Edits,
    weights=st.dictionaries(
        st.sampled_from(MEMBERS),
        st.dictionaries(st.sampled_from(["own.kl", "coherence", "painterly"]), amounts),
    ),
    credence=st.dictionaries(st.sampled_from(MEMBERS), amounts),
    threshold=st.none() | st.floats(-3, 3),
    aggregate=st.none() | st.sampled_from(AGGREGATES),
    priority=st.none() | st.permutations(MEMBERS),
    tolerance=st.none() | st.floats(0, 1),
)


@given(st.sampled_from(TEXTS), edits)
def test_the_rewritten_text_means_the_edited_spec_and_keeps_its_comments(text, edits):
    before = loaded(text, base=RANKED).spec
    after = rewritten(text, before, edits)
    assert loaded(after, base=RANKED).spec.digest() == edited(before, edits).digest()
    assert [c.text for c in parse(after).comments] == [c.text for c in parse(text).comments]


def test_only_what_changed_is_touched():
    untidy = MUSEUM.replace("select: 4", "select :  4")
    changes = Edits(
        weights={"Curators": {"divergence": 0.35, "trajectory": "3/10"}}, credence={"Trustees": 2}
    )
    assert rewritten(untidy, loaded(untidy).spec, changes) == untidy.replace(
        "divergence: 0.6", "divergence: 0.35"
    )


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"weights": {"Z": {"kl": 1}}}, "`Z` is not a member"),
        ({"weights": {"A": {"kl: 1; } }": 1}}}, "is not a feature"),
        ({"weights": {"A": {"axes": 1}}}, "is not a feature"),
        ({"weights": {"A": {"kl": 0}}}, "come to zero"),
        ({"credence": {"A": 0}}, "more than 0"),
        ({"aggregate": "lexicographic", "priority": ["A", "A"]}, "twice"),
    ],
)
def test_an_edit_that_no_spec_could_hold_is_refused(changes, words):
    with pytest.raises(AesmlError, match=words):
        edited(loaded(spec()).spec, Edits(**changes))


@pytest.mark.parametrize("number", [float("nan"), float("inf"), "1e999999999", "1/0", True, 1e10])
def test_numbers_are_finite_and_bounded(number):
    with pytest.raises(ValidationError):
        Edits(credence={"A": number})
