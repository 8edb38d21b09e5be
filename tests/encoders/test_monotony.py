import numpy as np
import pytest

import erisml_aes
from aesml_runtime.discover.clouds import loops
from aesml_runtime.encoders.cloud import Cloud
from tests.encoders.tiny import MINILM
from tests.support import write_spec

WORDS = [
    "ferry",
    "keeper",
    "heron",
    "letter",
    "harbour",
    "storm",
    "garden",
    "widow",
    "judge",
    "horse",
    "lamp",
]


def sentences(seed, count):
    random = np.random.default_rng(seed)
    return " ".join("The {} saw a {} by the {}.".format(*random.choice(WORDS, 3)) for _ in range(count)) + " "


@pytest.mark.parametrize(
    ("different", "length", "expected"),
    [(1, 16, True), (20, 100, True), (21, 100, False), (100, 50_000, True), (50_000, 50_000, False)],
)
def test_a_loop_has_few_different_units(different, length, expected):
    units = np.random.default_rng(0).normal(size=(different, 8)).astype(np.float32)
    assert loops(Cloud.whole(np.resize(units, (length, 8)), np.zeros((length, 2)))) is expected


def test_a_repeated_passage_is_referred_even_when_thinning_hides_the_repeats(tmp_path):
    (tmp_path / "corpus").mkdir()
    for seed in range(16):
        (tmp_path / "corpus" / f"{seed}.txt").write_text(sentences(seed, 24))
    (tmp_path / "loop.txt").write_text(sentences(98, 37) * 8)
    (tmp_path / "long.txt").write_text(sentences(98, 37 * 8))
    spec = write_spec(tmp_path / "a.aesml", corpus="", norms="threshold: -9;")
    text = spec.read_text().replace("audio", "text").replace("corpus.csv", "corpus")
    spec.write_text(text.replace("precomputed", f'"{MINILM}"; unit: sentence; precision: float32'))
    loop, long = erisml_aes.compile(spec).decide([tmp_path / "loop.txt", tmp_path / "long.txt"])
    assert loop["verdict"] == "refer" and "out_of_reach" in loop["flags"]
    assert long["verdict"] == "accept"
