"""One new work, as a whole process: `erisml-aes run` on a build, with its log and report, against a script.

We encode all of the manuscript, and the script what fits of each paragraph. Neither uses the network.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

import erisml_aes
from aesml_runtime.works.text import read_prose
from benchmarks import plain_features
from benchmarks.bench import Figure, timed
from benchmarks.encoding import DINO_SMALL, MINILM, works, write_spec


def run(bench):
    paintings = bench.files("paintings/collection.csv")[::5]
    yield compare("image", DINO_SMALL, paintings, bench.files("paintings/offers.csv")[0], "One painting")

    excerpts = [bench.scratch / f"{i}.txt" for i in range(12)]
    for excerpt, book in zip(excerpts, bench.files("books/backlist.csv")[::5], strict=False):
        excerpt.write_text(read_prose(book)[5000:30_000], "utf-8")
    manuscript = bench.scratch / "manuscript.txt"
    prose = read_prose(bench.files("books/submissions.csv")[0])[: 30_000 if bench.quick else 400_000]
    manuscript.write_text(prose, "utf-8")
    yield compare("text", MINILM, excerpts, manuscript, f"One manuscript of {len(prose.split()):,} words")


def compare(modality, model, corpus, work, name):
    evaluator = erisml_aes.compile(write_spec(modality, model, files=corpus), output=modality, device="cpu")
    clouds = [cloud.units for cloud in evaluator.encoder.clouds(works(corpus))]
    np.savez("corpus.npz", **plain_features.fit(clouds)._asdict())
    script = ["benchmarks.plain_script", model, "corpus.npz", work]
    baseline, _ = timed(partial(python, *script))
    ours, _ = timed(
        partial(python, "erisml_aes", "run", modality, work, "-o", f"{modality}-results", "--device", "cpu")
    )
    return Figure(name, ours, baseline=baseline, target=3, note=f"{model}, {evaluator.build.pin.path}")


def python(*arguments):
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run([sys.executable, "-m", *arguments], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
