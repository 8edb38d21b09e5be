"""A greedy recommender collapses; the same one, with `diversity` declared, does not.

A simulated listener mildly prefers one of six genres. Each day they send all their ratings to
`/recommend`, hear ten tracks and rate them, so the recommender learns from its own picks.

    python examples/collapse.py
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
from scipy.spatial.distance import pdist

import erisml_aes

GENRES = ("ambient", "blues", "choral", "dub", "folk", "techno")
TRACKS, DAYS, A_DAY, WINDOW = 900, 10, 10, 30
SPEC = """aesml: 1;
corpus Library {{
  modality: audio;
  works: "tracks.csv";
  steward: "Programme director";
  rationale: "Everything the service can play.";
  strata: work.genre;
}}
encoder Given {{ model: precomputed; }}
channels Standard {{ version: 1; basis: 8; }}
audience Service {{ member Director {{ weights {{ coherence: 1; }} }} }}
norms Playlist {{ threshold: 0; compare: whole_corpus; window: {window}; {diversity} }}
audit Playout {{}}
"""


def write_library(folder: Path) -> None:
    random = np.random.default_rng(0)
    centres, rows = random.normal(size=(len(GENRES), 24)), ["id,path,genre"]
    for index in range(TRACKS):
        genre = index % len(GENRES)
        frames = centres[genre] + 0.25 * random.normal(size=24) + random.normal(0, 0.8, (45, 24))
        np.save(folder / f"{index}.npy", frames.astype(np.float32))
        rows.append(f"{index},{index}.npy,{GENRES[genre]}")
    (folder / "tracks.csv").write_text("\n".join(rows))


@contextmanager
def service(build: Path) -> Iterator[str]:
    command = [sys.executable, build, "--port", "0", "--no-log"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
        finally:
            server.terminate()


def recommend(address: str, wish: dict) -> list[int]:
    request = Request(f"{address}/recommend", json.dumps(wish).encode(), {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request) as answer:
        return [int(pick["id"]) for pick in json.load(answer)["picks"]]


def listen(folder: Path, name: str, diversity: str) -> list[tuple[float, str]]:
    """For each day, the diversity of the last three days' tracks, and the genre heard most."""
    spec = folder / f"{name}.aesml"
    spec.write_text(SPEC.format(window=WINDOW, diversity=diversity))
    corpus = erisml_aes.compile(spec, target="streaming", output=folder / name).build.corpus
    random = np.random.default_rng(1)
    liking = (np.arange(TRACKS) % len(GENRES) == 0) + random.normal(0, 0.3, TRACKS)
    known = 2 * len(GENRES)
    heard, days = list(range(known)), []
    with service(folder / name) as address:
        for _ in range(DAYS):
            ratings = {str(track): liking[track] for track in heard}
            heard += recommend(address, {"k": A_DAY, "listener": "one", "ratings": ratings})
            recent = heard[known:][-WINDOW - 1 :]  # the newest pick, and the window that it had to fit
            genre, count = Counter(GENRES[track % len(GENRES)] for track in recent).most_common(1)[0]
            spread = pdist(corpus.rows["centroid"][recent]).mean() / corpus.layout.spread
            days.append((spread, f"{count / len(recent):4.0%} {genre}"))
    return days


def main() -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_library(folder)
        greedy, held = listen(folder, "greedy", ""), listen(folder, "held", "diversity: 0.8;")
    print("Diversity of the last three days' tracks (1 is the whole library's), and the top genre\n")
    print(f"{'day':<5}{'greedy':<42}with `diversity: 0.8;`")
    for day, pair in enumerate(zip(greedy, held, strict=True), 1):
        cells = [f"{spread:.2f} {'#' * round(20 * spread):<21}{genre:<16}" for spread, genre in pair]
        print(f"{day:<5}{''.join(cells)}".rstrip())
    return greedy[-1][0], held[-1][0]


if __name__ == "__main__":
    main()
