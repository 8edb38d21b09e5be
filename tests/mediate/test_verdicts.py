from fractions import Fraction

import numpy as np
import pytest

from aesml_compiler.ir import AGGREGATES
from aesml_grammar.errors import AesmlError
from aesml_runtime.mediate.agreement import agreement
from aesml_runtime.mediate.policy import Policy
from tests.mediate import makers
from tests.mediate.makers import LAYOUT, ONE


def reference(spec, scores, sitting):
    """The definitions, one work at a time."""
    audience, threshold = spec.audience, spec.norms.threshold
    credence = {name: audience.members[name].credence for name in sitting}
    if not sitting:
        return np.nan
    if audience.aggregate == "summative":
        return sum(credence[name] * scores[name] for name in sitting) / sum(credence.values())
    if audience.aggregate == "rawlsian":
        return min(scores[name] for name in sitting)
    if audience.aggregate == "majority":
        held = {a: sum(credence[b] for b in sitting if scores[b] >= scores[a]) for a in sitting}
        return max(scores[name] for name in sitting if held[name] > sum(credence.values()) / 2)
    order = [scores[name] for name in audience.priority if name in sitting]
    return next((score for score in order if abs(score - threshold) > audience.tolerance), order[-1])


@pytest.mark.parametrize("rule", AGGREGATES)
@pytest.mark.parametrize("seed", range(6))
def test_scores_and_close_calls_follow_the_definitions(rule, seed):
    spec = makers.parsed(makers.random_text(np.random.default_rng(seed), rule))
    policy, tensors, bar = Policy(spec, LAYOUT), makers.tensors(40, seed), spec.norms.threshold
    judgments, members = policy.judge(tensors), spec.audience.members
    for i, (work, z, noise) in enumerate(
        zip(tensors.works, tensors.z("within_stratum"), tensors.rows["noise"], strict=True)
    ):
        scores = {member.name: z @ member.covector for member in policy.members}
        replicates = {member.name: noise @ member.covector for member in policy.members}
        sitting = [name for name in members if not (members[name].recuse and work.cells["region"] == "n")]
        score = reference(spec, scores, sitting)
        assert judgments.score[i] == pytest.approx(score, abs=1e-12, nan_ok=True)
        if rule == "summative" and sitting:
            se = np.linalg.norm(np.array(reference(spec, replicates, sitting), float))
            assert judgments.se[i] == pytest.approx(se)
            moved = [score - se, score + se]
        else:
            steps = [(name, side * np.linalg.norm(replicates[name])) for name in sitting for side in (1, -1)]
            moved = [reference(spec, scores | {name: scores[name] + step}, sitting) for name, step in steps]
        assert judgments.close_call[i] == any((other >= bar) != (score >= bar) for other in moved)


def trio(rule, credences=(1, 1, 1), recuse=""):
    keys = ("coherence", "curvature", "recur_rate")
    members = zip("ABC", credences, keys, strict=True)
    return (
        "".join(f"member {n} {{ credence: {c}; {recuse} weights {{ {k}: 1; }} }}" for n, c, k in members)
        + rule
    )


def test_exactly_half_the_credence_is_no_majority():
    policy = makers.policy(trio("aggregate: majority;", (0.1, 0.2, 0.3)))
    assert policy.judge(makers.tensors(1, pair_sim_mean=2, curvature=1, recur_rate=-1)).score[0] == -1


def test_a_score_equal_to_the_threshold_in_decimals_reaches_it():
    for value in (0.1, 0.7, 1, 1.1, 2.3):
        policy = makers.policy(
            "member A { weights { divergence: 7; trajectory: 3; } }", f"threshold: {value};"
        )
        tensors = makers.tensors(1, **dict.fromkeys(LAYOUT.features, value))
        assert policy.judge(tensors).verdict[0] == "accept"


def test_a_member_exactly_at_the_tolerance_defers():
    policy = makers.policy(
        trio("aggregate: lexicographic; priority: A, B; tolerance: 0.3;"), "threshold: 0.1;"
    )
    assert policy.judge(makers.tensors(1, pair_sim_mean=0.4, curvature=-1)).score[0] == -1


def test_larger_numbers_buy_no_influence():
    policy = makers.policy(ONE)
    covector = policy.covector({"trajectory": 600, "step_mean": Fraction(-100), "kl": 300.0})
    assert {LAYOUT.features[i]: covector[i] for i in np.flatnonzero(covector)} == {
        "kl": 0.3, "step_mean": 0.2, "step_std": 0.3,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"coherense": 1}, "did you mean `coherence`"),
        ({"kl": 0}, "every weight is 0"),
        ({"kl": np.nan}, "finite"),
        ({"axes": 1}, "`target`"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(AesmlError, match=message):
        makers.policy(ONE).covector(weights)


def test_the_first_line_that_applies_decides():
    norms = """threshold: 0;
        prohibition Dear { when: work.price > 100; because: "Too dear."; }
        obligation Named { require: has(work.artist); because: "Unnamed."; }
        referral Odd { when: z.curvature > 2; because: "Odd."; }"""
    good = {"price": "1", "artist": "x"}
    cells = [good, good, good, good, good | {"price": ""}, {"price": "101", "artist": ""}, None, good]
    tensors = makers.tensors(
        8, cells=cells, pair_sim_mean=[0, -1, -1, 5, 5, 5, 5, 5], curvature=[0, 0, 3, 0, 0, 3, 0, 0]
    )
    tensors.rows["out_of_reach"][3], tensors.causes[7] = True, "it is empty"
    records = makers.decided(makers.policy(ONE, norms), tensors)
    assert [(r["verdict"], [reason["rule"] for reason in r["reasons"]]) for r in records] == [
        ("accept", ["threshold"]),
        ("reject", ["threshold"]),
        ("refer", ["Odd"]),
        ("refer", ["out_of_reach"]),
        ("refer", ["Dear"]),
        ("reject", ["Dear", "Named", "Odd"]),
        ("refer", ["Dear", "Named"]),
        ("decline", ["decline"]),
    ]
    assert "`work.price` is empty" in records[4]["reasons"][0]["text"]
    lines = makers.text(ONE, norms).splitlines()
    for reason in records[5]["reasons"] + records[0]["reasons"]:
        assert reason["file"] == "policy.aesml" and reason["rule"] in lines[reason["line"] - 1]


def test_rules_read_the_tensor_under_the_declared_comparison():
    tensors = makers.tensors(60)
    rows, kl = tensors.rows, LAYOUT.column["kl"]
    rows["length"] = np.arange(60)
    expected = {
        "z.kl > 0": rows["z_whole_corpus"][:, kl] > 0,
        "z.trajectory > 0": rows["z_whole_corpus"][
            :, [LAYOUT.column["step_mean"], LAYOUT.column["step_std"]]
        ].sum(1)
        > 0,
        "percentile.kl > 60": rows["percentile_whole_corpus"][:, kl] > 60,
        "value.kl - se.kl > 10": rows["value"][:, kl] - rows["se"][:, kl] > 10,
        'stratum == "South"': rows["stratum"] == 1,
        "units < 30": rows["length"] < 30,
        "nearest.similarity > 0.7": rows["similarity"][:, 0] > 0.7,
        "score.Only > 0": rows["z_whole_corpus"][:, LAYOUT.column["pair_sim_mean"]] > 0,
    }
    for condition, holds in expected.items():
        norms = f'threshold: 0; compare: whole_corpus; referral R {{ when: {condition}; because: "x"; }}'
        assert ((makers.policy(ONE, norms).judge(tensors).verdict == "refer") == holds).all(), condition


@pytest.mark.parametrize("rule", ["summative", "rawlsian", "majority", "lexicographic; priority: B, A, C"])
def test_all_recused_or_an_unknown_recusal_refers(rule):
    policy = makers.policy(
        trio(f"aggregate: {rule};", recuse='recuse: work.donor == "us";'), "threshold: -9;"
    )
    records = makers.decided(
        policy, makers.tensors(3, cells=[{"donor": cell} for cell in ("Us", "", "them")])
    )
    assert [record["verdict"] for record in records] == ["refer", "refer", "accept"]
    assert records[0]["judgment"]["score"] is None and records[0]["judgment"]["recused"] == ["A", "B", "C"]
    assert "`work.donor` is empty" in records[1]["reasons"][0]["text"]


def test_disagreement_needs_opposed_members_on_both_sides():
    audience = """member A { weights { coherence: 1; curvature: 1; } }
        member B { weights { coherence: -1; curvature: 1; } }
        member C { weights { recur_rate: 1; } } aggregate: summative;"""
    tensors = makers.tensors(2, pair_sim_mean=[2, 0.1], curvature=1, recur_rate=-1)
    split, united = makers.decided(makers.policy(audience), tensors)
    assert "disagreement" in split["flags"] and "disagreement" not in united["flags"]
    (one,), (other,) = (record["judgment"]["disagreements"] for record in (split, united))
    assert (one["channel"], one["positive"], one["negative"], one["z"]) == ("coherence", ["A"], ["B"], 2)
    assert one["split"] and not other["split"]
    assert "better to A, and worse to B. This work is very high" in one["text"]


@pytest.mark.parametrize(
    ("norms", "constant", "message"),
    [
        ("", ("tv",), "member `Curators` weights `tv`, which is constant"),
        ("envelope: 0.2;", (), "`Curators` weights `step_std`, whose spread within a work is 0.3"),
        ("envelope: 0.3;", ("curvature",), None),
    ],
)
def test_weights_that_the_corpus_does_not_allow(norms, constant, message):
    spec = makers.spec(norms=f"threshold: 0; {norms}", corpus="bundle: work.piece;")
    policy = Policy(spec, LAYOUT.model_copy(update={"constant": constant}))
    envelope = {"step_std": 0.3, "curvature": 9}
    if message is None:
        assert policy.check(envelope) is None
    else:
        with pytest.raises(AesmlError, match=message):
            policy.check(envelope)


def test_an_envelope_that_could_not_be_measured_is_refused():
    spec = makers.spec(norms="threshold: 0; envelope: 0.5;", corpus="bundle: work.piece;")
    with pytest.raises(AesmlError, match="too few versions"):
        Policy(spec, LAYOUT).check({})


def test_balance_counts_every_key_of_a_channel():
    audience = "member A { weights { divergence: 0.4; kl: -0.3; coherence: 0.3; } }"
    makers.policy(audience, "threshold: 0; balance: 0.7;").check({})
    with pytest.raises(AesmlError, match=r"70(\.0)?% of its weight on `divergence`"):
        makers.policy(audience, "threshold: 0; balance: 0.69;").check({})


def test_agreement_places_like_members_together():
    audience = """member A { weights { coherence: 1; } } member B { weights { coherence: 9; kl: 1; } }
        member C { weights { coherence: -1; } } aggregate: summative;"""
    policy, corpus = makers.policy(audience), makers.tensors(200)
    found = agreement(policy, corpus)
    assert np.allclose(found["matrix"], np.corrcoef(policy.judge(corpus).members.T))
    assert [pair["opposed"] for pair in found["pairs"]] == [[], ["coherence"], ["coherence"]]
    a, b, c = np.array(list(found["map"].values()))
    assert np.linalg.norm(a - b) < 0.2 and np.linalg.norm(a - c) == pytest.approx(2)
    assert agreement(makers.policy(ONE))["map"] == {"Only": [0, 0]}
