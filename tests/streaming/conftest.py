import pytest

import erisml_aes
from tests.support import simulate

NORMS = """
  threshold: 0;
  diversity: 0.7;
  window: 6;
  obligation Attributed { require: has(work.artist); because: "It must be attributed."; }
  prohibition Banned { when: work.artist == "Generator 03"; because: "Not this one."; }
  quota OnePerArtist { per: work.artist; at_most: 1; }
"""


@pytest.fixture(scope="package")
def station(tmp_path_factory):
    """A simulated institution, with its streaming `build` and that build's `evaluator`."""
    folder = tmp_path_factory.mktemp("station")
    made = simulate(folder, works=96, offers=60, norms=NORMS, extra="ethics E { private: work.email; }")
    made.build = folder / "build"
    erisml_aes.compile(made.spec, target="streaming", output=made.build)
    made.evaluator = erisml_aes.load(made.build)
    return made
