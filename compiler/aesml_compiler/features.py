"""The vocabulary of `channels { version: 1; }`: features, channels and flags, with their plain words."""

from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple


class Feature(NamedTuple):
    channel: str
    words: str
    """What a trustee reads; a higher value means more of this."""


STANDARD = {
    "kl": Feature("divergence", "how surprising it is to the collection"),
    "bhattacharyya": Feature("divergence", "how little it overlaps the collection"),
    "hellinger": Feature("divergence", "how distinct it is from the collection"),
    "mahal_mean": Feature("divergence", "how far it sits from the collection"),
    "tv": Feature("divergence", "how easily it is told from the collection"),
    "js": Feature("divergence", "how little it shares with the collection"),
    "pair_sim_mean": Feature("coherence", "how alike its parts are"),
    "pair_sim_std": Feature("coherence", "how much its parts fall into separate groups"),
    "step_mean": Feature("trajectory", "how much it changes from one part to the next"),
    "step_std": Feature("trajectory", "how uneven its changes are"),
    "step_skew": Feature("trajectory", "how much it runs to rare large changes"),
    "recur_rate": Feature("trajectory", "how often it returns to earlier material"),
    "acf1_top3": Feature("trajectory", "how long it dwells on a theme"),
    "curvature": Feature("trajectory", "how sharply it turns"),
    "path_eff": Feature("trajectory", "how directly it travels from start to end"),
    "powerlaw_slope": Feature("trajectory", "how alike in size its largest changes are"),
    "tail_mass_100": Feature("trajectory", "how much of its movement comes in a few leaps"),
}
EXTRA = {
    "kl_reverse": Feature("divergence", "how much of the collection it leaves out"),
    "fisher_cov": Feature("divergence", "how differently it varies from the collection"),
    "total_variance": Feature("divergence", "how widely it ranges"),
    "log_det": Feature("divergence", "how many directions it explores"),
}
BUILT_IN = STANDARD | EXTRA
DIVERGENCES = tuple(name for name, feature in STANDARD.items() if feature.channel == "divergence")

TARGET_FIT = "target_fit"
"""The Lasso's prediction of `target`, which the `axes` channel stands for."""
OWN = "own"
"""The built-in prior: the work's own stratum."""

BLENDS = {
    "divergence": DIVERGENCES,
    "coherence": ("pair_sim_mean",),
    "trajectory": ("step_mean", "step_std"),
    "axes": (TARGET_FIT,),
}
"""A channel stands for these features, equally."""

CHANNEL_WORDS = {
    "divergence": "how unlike the collection it is",
    "coherence": "how much it holds together",
    "trajectory": "how much it moves",
    "axes": "where it lies along the collection's axes",
}

EVALUATION_FLAGS = {
    "boundary": "it sits between two strata",
    "few_units": "it is too short for stable measurements",
    "extreme": "a measurement is far beyond anything in the collection",
    "out_of_reach": "it is too unlike the collection to be compared with it",
    "gauge_drift": "its measurements change under edits that should not matter",
    "in_corpus": "the collection already holds this very file",
}
JUDGMENT_FLAGS = {
    "close_call": "its score is within its own noise of the threshold",
    "disagreement": "members want opposite things and fall on both sides of the threshold",
}
FLAGS = EVALUATION_FLAGS | JUDGMENT_FLAGS
REFERRING_FLAGS = ("extreme", "out_of_reach", "gauge_drift")
EXTREME = 5
"""A standard feature's whole-corpus z beyond this raises `extreme`."""
FEW_UNITS = 32

TRANSFORMATIONS = {
    "image": ("jpeg", "rescale", "mirror"),
    "text": ("retypeset", "resegment"),
    "audio": ("gain", "resample", "mp3"),
}


def blend(key: str) -> tuple[str, ...]:
    """The features that a weight's key stands for, equally."""
    return BLENDS.get(key, (key,))


def measures(priors: Iterable[str], axes: Iterable[str], targeted: bool = True) -> list[str]:
    """The features that a spec with these priors and named axes can name."""
    against = (f"{prior}.{feature}" for prior in priors for feature in DIVERGENCES)
    return [*BUILT_IN, *axes, *([TARGET_FIT] if targeted else []), *against]


def channels(targeted: bool) -> list[str]:
    return [channel for channel in BLENDS if targeted or channel != "axes"]


def channel_of(key: str) -> str:
    """The channel of a feature, a `PRIOR.FEATURE`, an axis or a channel."""
    if key in BLENDS:
        return key
    feature = BUILT_IN.get(key.rpartition(".")[2])
    return feature.channel if feature else "axes"


def heaviest_channel(weights: Mapping[str, Fraction | float]) -> tuple[str, float]:
    """The channel that has most of these normalised weights, and its share: what `balance` limits."""
    shares: dict[str, Any] = Counter()
    for key, weight in weights.items():
        shares[channel_of(key)] += abs(weight)
    channel = max(shares, key=shares.__getitem__)
    return channel, float(shares[channel])


def words(key: str) -> str:
    """Plain words for a feature, a `PRIOR.FEATURE`, an axis or a channel."""
    prior, _, name = key.rpartition(".")
    if key in CHANNEL_WORDS:
        return CHANNEL_WORDS[key]
    if key == TARGET_FIT:
        return "how much it resembles well-received works"
    if name not in BUILT_IN:
        return f"how far it leans toward {name.replace('_', ' ')}"
    subset = "its own stratum" if prior == OWN else f"the {prior} works"
    return BUILT_IN[name].words.replace("the collection", subset) if prior else BUILT_IN[name].words
