"""Do works rank alike in English and in translation?

Reads DATA/translations/translations.csv, with the columns id, path, bundle, language and kind. The English
Bible books are the corpus, and LaBSE reads the same number of paragraphs from every version of each.
"""

import numpy as np
import study
from scipy.stats import rankdata

from aesml_compiler.features import STANDARD
from aesml_runtime.discover.clouds import known
from aesml_runtime.kernels import FEATURES, Frame, measure

ENGLISH = 'where: work.kind == "bible" and work.language == "en"; strata: none;'
RESAMPLES = 2000


def main() -> None:
    parser = study.arguments(__doc__)
    parser.add_argument("--sample", type=int, default=16, help="paragraphs read; shorter books are left out")
    parser.add_argument("--languages", nargs="+", default=["fr"], help="those to set beside English")
    parser.add_argument("--basis", type=int, default=32, help="directions in which works are measured")
    given = parser.parse_args()
    catalogue = given.data / "translations/translations.csv"
    encoder = f"{study.LABSE} sample: {given.sample};"
    evaluator = study.evaluator("text", catalogue, ENGLISH, encoder, given.basis)
    versions: dict[str, dict] = {}
    for work in evaluator.works(catalogue):
        if work.cells["kind"] == "bible":
            versions.setdefault(work.cells["bundle"], {})[work.cells["language"]] = work

    for language in given.languages:
        works = [
            book[each]
            for book in versions.values()
            if {"en", language} <= set(book)
            for each in ("en", language)
        ]
        clouds = list(known(evaluator.encoder, works))
        # Lengths must be equal, since length itself would rank alike in any language.
        full = np.array([len(cloud.units) == given.sample for cloud in clouds]).reshape(-1, 2).all(1)
        kept = np.flatnonzero(full.repeat(2))
        units = np.array([clouds[i].units for i in kept]).reshape(full.sum(), 2, given.sample, -1)
        runs = np.array([clouds[i].runs for i in kept]).reshape(units.shape[:3])
        placed = evaluator.place([works[i] for i in kept])
        z = placed.z("whole_corpus")[:, [placed.layout.column[name] for name in STANDARD]].reshape(
            len(units), 2, -1
        )
        columns = {
            "book held out": agreement(measured(units, runs, given.basis, held_out=True)),
            "book in the corpus": agreement(measured(units, runs, given.basis, held_out=False)),
            "z from the build": agreement(z),
            "mean shift in z": [f"{gap:+.2f}" for gap in (z[:, 1] - z[:, 0]).mean(0)],
        }
        rows = [list(row) for row in zip(STANDARD, *columns.values(), strict=True)]
        study.show([f"en and {language}, {len(units)} books", *columns], rows)


def measured(units: np.ndarray, runs: np.ndarray, basis: int, held_out: bool) -> np.ndarray:
    """(books, 2, features), both versions of a book by one basis and prior, fitted on the English ones.

    A build does otherwise: it holds a corpus work out, but meets its translation with the original in."""
    english = units[:, 0]
    frames = (
        [Frame.fit(list(np.delete(english, book, 0)), basis) for book in range(len(units))]
        if held_out
        else [Frame.fit(list(english), basis)] * len(units)
    )
    found = np.array([measure(*each).scaled for each in zip(units, frames, runs, strict=True)])
    return found[..., [FEATURES.index(name) for name in STANDARD]]


def agreement(pairs: np.ndarray) -> list[str]:
    """Spearman's correlation of (books, 2, features), with a 95% interval from resampling the books."""

    def spearman(books: np.ndarray) -> np.ndarray:
        ranks = rankdata(books, axis=-3) - (len(pairs) + 1) / 2
        spreads = np.sqrt(np.square(ranks).sum(-3).prod(-2))
        return ranks.prod(-2).sum(-2) / np.maximum(spreads, 1e-12)

    resampled = pairs[np.random.default_rng(0).integers(len(pairs), size=(RESAMPLES, len(pairs)))]
    figures = zip(spearman(pairs), *np.percentile(spearman(resampled), [2.5, 97.5], axis=0), strict=True)
    return [f"{r:.2f} ({low:.2f} to {high:.2f})" for r, low, high in figures]


if __name__ == "__main__":
    main()
