import numpy as np
import pytest

import erisml_aes
from tests.support import GENRES, read_table, simulate, write_spec, write_table

CORPUS = "strata: work.genre; group: work.artist;"
ETHICS = "ethics Care { protected: work.year; private: work.fee; }"


class World:
    """180 works by 60 artists, with a column for each kind of target."""

    def __init__(self, folder):
        self.made = simulate(folder, works=180, offers=4, units=64)
        self.rows = read_table(self.made.corpus)
        for index, row in enumerate(self.rows):
            row["artist"] = f"Generator {index % 60}"
        write_table(self.made.corpus, self.rows)
        manifold = erisml_aes.compile(self.made.spec).build.manifold
        coherence = manifold.rows["z_within_stratum"][:, manifold.layout.column["pair_sim_mean"]]
        genre = np.array([GENRES.index(row["genre"]) for row in self.rows])
        noise = np.random.default_rng(5).normal(size=(3, len(genre)))
        columns = {
            "planted": coherence + 0.7 * noise[0],
            "confounded": 2 * genre + noise[1],
            "northern": np.where(genre == 0, coherence + 0.3 * noise[2], noise[2]),
            "insider": coherence + 0.7 * noise[0] + 0.1 * noise[1],
            "fee": 987_000 + np.arange(len(genre)),
        }
        for name, values in columns.items():
            for row, value in zip(self.rows, values.tolist(), strict=True):
                row[name] = round(value, 4)
        write_table(self.made.corpus, self.rows)

    def spec(self, target=None, corpus=CORPUS, **blocks):
        corpus += f" target: work.{target};" if target else ""
        return write_spec(self.made.folder / "study.aesml", corpus=corpus, extra=ETHICS, **blocks)

    def evaluator(self, *arguments, **blocks):
        return erisml_aes.compile(self.spec(*arguments, **blocks))


@pytest.fixture(scope="session")
def world(tmp_path_factory, session_cache):
    return World(tmp_path_factory.mktemp("world"))


@pytest.fixture(scope="session")
def planted(world):
    return world.evaluator("planted")
