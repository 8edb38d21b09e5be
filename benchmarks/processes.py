"""Whole processes, ours and the baseline script's."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

import erisml_aes
from benchmarks import plain_features
from benchmarks.bench import timed
from benchmarks.encoding import works, write_spec


def compiled(modality, model, corpus):
    """Our build, in a folder named for the modality; and the script's basis, from the same clouds."""
    evaluator = erisml_aes.compile(write_spec(modality, model, files=corpus), output=modality, device="cpu")
    clouds = [cloud.units for cloud in evaluator.encoder.clouds(works(corpus))]
    np.savez("corpus.npz", **plain_features.fit(clouds)._asdict())
    return evaluator.build


def plain_script(model, files) -> float:
    return timed(partial(python, "-m", "benchmarks.plain_script", model, "corpus.npz", *files))[0]


def python(*arguments):
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)


@contextmanager
def server(*arguments: object) -> Iterator[tuple[int, int]]:
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            said = ""
            while not (port := re.search(r"http://127\.0\.0\.1:(\d+)", said)):
                said += (line := process.stderr.readline())
                assert line, said
            yield int(port[1]), process.pid
        finally:
            process.terminate()
            process.stderr.read()
