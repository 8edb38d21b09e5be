"""100,000 known works after a weight changes, each figure a whole process."""

from collections.abc import Iterator

from benchmarks.bench import Bench, Figure
from benchmarks.clips import clips, cost, spec
from tests.support import AUDIENCE

VERDICTS = """
import sys, erisml_aes
evaluator = erisml_aes.compile(sys.argv[1])
for tensors in evaluator.placements(evaluator.works(sys.argv[2])):
    evaluator.policy.judge(tensors).verdict
"""


def run(bench: Bench) -> Iterator[Figure]:
    count = 2000 if bench.quick else 100_000
    corpus, works = clips("corpus", 1000), clips("clips", count)
    old, new = spec("old", corpus), spec("new", corpus, AUDIENCE.replace("0.3", "0.9"))

    def seconds(*arguments: object) -> float:
        return cost("-m", "erisml_aes", *arguments).seconds

    yield Figure(f"The first run of {count:,} works, logged", seconds("run", old, works))
    yield Figure("Their verdicts after a weight changes", cost("-c", VERDICTS, new, works).seconds, limit=10)
    yield Figure("`diff --on` the works", seconds("diff", old, new, "--on", works), limit=10)
    yield Figure("`diff --on` their log", seconds("diff", old, new, "--on", "decisions.sqlite"), limit=10)
    yield Figure("A second run, with every record and explanation", seconds("run", new, works, "--no-log"))
