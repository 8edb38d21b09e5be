"""Stores what this release writes, from simulated works, for later releases to open.

    python -m tests.compatibility.store

Run it once for a release that changes a format. Never replace an earlier release's archive.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import erisml_aes
from tests.support import AUDIENCE, command, read_table, simulate, write_spec, write_table

CORPUS = "strata: work.genre; group: work.artist; target: work.rating; prior old { where: work.year < 1960; }"
CHANNELS = 'basis: 4; axis northern { toward: work.genre == "north"; }'
READERS = 'member Readers { ratings: "ratings.csv"; recuse: work.artist == "Generator 03"; }'
ETHICS = "ethics Care { protected: work.price; private: work.email; }"


def main():
    archive = Path(__file__).with_name(erisml_aes.__version__)
    if Path(f"{archive}.zip").exists():
        sys.exit(f"{archive}.zip exists already")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        blocks = {"corpus": CORPUS, "channels": CHANNELS, "audience": READERS + AUDIENCE, "extra": ETHICS}
        world = simulate(folder, works=24, offers=8, units=20, dimensions=8, **blocks)
        plain = write_spec(folder / "plain.aesml", corpus=CORPUS, channels=CHANNELS)
        measured = erisml_aes.compile(plain).evaluate(world.corpus)
        plain.unlink()
        ratings = [
            {"work": m["id"], "rating": m["evaluation"]["channels"]["coherence"]["z"]} for m in measured
        ]
        write_table(folder / "ratings.csv", ratings)
        command("compile", "policy.aesml", "-o", "build", cwd=folder)
        command("run", "build", "offers.csv", cwd=folder)
        command("compile", "policy.aesml", "--target", "streaming", "-o", "stream", cwd=folder)
        command("run", "stream", input="\n".join(map(json.dumps, read_table(world.offers))), cwd=folder)
        ruling = "offers-000", "--verdict", "accept", "--by", "The committee", "--because", "A test."
        command("audit", "record", "decisions.sqlite", *ruling, cwd=folder)
        (folder / "results/results.jsonl").rename(folder / "expected.jsonl")
        for scratch in ("results", "stream"):
            shutil.rmtree(folder / scratch)
        shutil.make_archive(str(archive), "zip", folder)


if __name__ == "__main__":
    main()
