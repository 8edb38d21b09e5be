from pathlib import Path

import pytest

from aesml_compiler.loader import load
from aesml_grammar import limits
from tests.language.specs import MUSEUM, TWO, codes, errors, loaded, spec

HEIR = 'extends: "base.aesml";\n'


def test_an_heir_means_what_the_edited_base_would():
    heir = HEIR + "audience Committee { member Trustees { credence: 4; weights { kl: 1; } } }"
    flat = MUSEUM.replace("credence: 2", "credence: 4").replace("coherence: 0.6;", "kl: 1;")
    assert (
        loaded(heir, base=MUSEUM).spec.digest() == loaded(flat.replace("divergence: -0.4;", "")).spec.digest()
    )


def test_paths_are_relative_to_the_file_that_holds_them(tmp_path):
    files = {
        "shared/deep/base.aesml": spec(
            encoder='model: "./ear";', channels='axis x { toward: "a.wav"; }', audit='log: "l.sqlite";'
        ),
        "shared/middle.aesml": r'extends: "deep\\base.aesml"; audit T { letter: "l.j2"; template: "/t.j2"; }',
        "ours/spec.aesml": 'extends: "../shared/middle.aesml";',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    whole = load(tmp_path / "ours/spec.aesml")
    assert (whole.base, whole.text) == (tmp_path / "ours", files["ours/spec.aesml"])
    assert (whole.spec.corpus.works, whole.spec.encoder.model) == (
        "../shared/deep/c.csv",
        "../shared/deep/ear",
    )
    assert whole.spec.channels.axes["x"].toward.examples == ("../shared/deep/a.wav",)
    audit = whole.spec.audit
    assert (audit.letter, audit.template, audit.log) == ("../shared/l.j2", "/t.j2", "l.sqlite")
    assert whole.spec.norms.origin.file == "../shared/deep/base.aesml"
    assert Path(whole.written(("audit", "letter")).file.source.file) == tmp_path / "shared/middle.aesml"


@pytest.mark.parametrize(
    ("override", "code"),
    [
        ("norms Acquisition { prohibition AlreadyOwned { when: false; } }", "inherited-norm"),
        ('norms Acquisition { obligation Attributed { because: "No."; } }', "inherited-norm"),
        ("norms Acquisition { referral AlreadyOwned { when: false; } }", "name-clash"),
        ("norms Looser { threshold: 0; }", "duplicate"),
        ("ethics X { protected: work.other; }", "inherited-norm"),
        ("ethics X { parity: 0.1; }", "inherited-norm"),
        ("ethics X { blind: false; }", "inherited-norm"),
        ("ethics Y {}", "duplicate"),
        ("corpus Collection { group: work.sex; }", "protected-column"),
    ],
)
def test_what_binds_the_base_binds_the_heir(override, code):
    (error,) = errors(HEIR + override, base=MUSEUM + "ethics X { protected: work.sex; blind: true; }")
    assert (error.code, error.file) == (code, "spec.aesml")


def test_an_heir_may_restate_a_prohibition_and_change_a_referral():
    heir = """norms Acquisition {
        prohibition AlreadyOwned { when: (nearest.similarity > 0.90); } referral Outlier { when: false; } }"""
    rules = loaded(HEIR + heir, base=MUSEUM).spec.norms.rules
    assert rules["Outlier"].condition.value is False and len(rules) == 3


def test_settings_lapse_with_their_ground():
    base = spec(
        encoder='model: "a/b"; revision: "r"; licence: "l"; remote_code: true; precision: int8; clip: 5;',
        audience=TWO + "aggregate: lexicographic; priority: A, B; tolerance: 1;",
        norms="quota Q { where: true; at_least: 1; at_most: 2; }",
    )
    heir = """encoder E { model: spectral; } norms N { quota Q { per: work.a; } }
        audience U { aggregate: rawlsian; member B { ratings: "r.csv"; } }"""
    flat = spec(
        encoder="model: spectral; clip: 5;",
        audience='member A { weights { kl: 1; } } member B { ratings: "r.csv"; } aggregate: rawlsian;',
        norms="quota Q { per: work.a; at_most: 2; }",
    )
    assert loaded(HEIR + heir, base=base).spec.digest() == loaded(flat).spec.digest()


def test_weights_do_not_cross_modalities_through_a_middle_spec():
    base = spec(encoder="model: precomputed;", norms="", audience=TWO + "aggregate: majority;")
    heir = (
        'extends: "middle.aesml"; corpus C { modality: text; } audience U { member A { weights { js: 1; } } }'
    )
    (error,) = errors(heir, middle=HEIR, base=base)
    assert error.code == "inherited-weights" and "`B`" in error.message


def test_a_base_may_be_partial():
    assert loaded(HEIR + spec(), base="ethics X { blind: true; }").spec.ethics.blind


def test_errors_of_every_file_come_together():
    found = errors(HEIR + "norms N { selct: 1; }", base=spec(channels="basis: ;"))
    assert [(error.file, error.code) for error in found] == [
        ("base.aesml", "syntax"), ("spec.aesml", "unknown-setting"),
    ]  # fmt: skip


def test_a_cycle_is_spelt_out():
    (error,) = errors(HEIR, base='extends: "sub/../spec.aesml";')
    assert "`spec.aesml` extends `base.aesml` extends `spec.aesml`" in error.message


def test_a_chain_has_a_limit():
    chain = {f"s{n}": f'extends: "s{n + 1}.aesml";' for n in range(limits.EXTENDS)}
    assert codes(errors('extends: "s0.aesml";', **chain)) == ["limit"]
