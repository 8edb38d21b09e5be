"""Every block and setting of the language: what it takes, and a line of help.

The checker reads this table, and so do the editor's completion and hover.
"""

from typing import Literal, NamedTuple

from aesml_compiler.features import TRANSFORMATIONS
from aesml_compiler.ir import AGGREGATES

Takes = Literal[
    "text", "path", "number", "fraction", "whole", "truth", "choice", "column", "member",
    "model", "strata", "condition", "side", "given",
]  # fmt: skip


class Setting(NamedTuple):
    takes: Takes
    help: str
    example: str
    required: bool = False
    many: bool = False
    choices: tuple[str, ...] = ()
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None


class Block(NamedTuple):
    help: str
    settings: dict[str, Setting]
    blocks: tuple[str, ...] = ()
    named: bool = True
    once: bool = False
    """Whether its parent holds at most one of this kind."""
    any_key: Setting | None = None
    """What every setting takes, in a block whose keys the author chooses."""


def _choice(help: str, *choices: str, required: bool = False, many: bool = False) -> Setting:
    return Setting("choice", help, choices[0], required, many, choices)


FILE = ""
REQUIRED_BLOCKS = ("corpus", "encoder", "channels", "audience", "norms", "audit")
RULES = ("prohibition", "obligation", "referral")

_CREDENCE = Setting("fraction", "Its share of the vote, relative to the others (default 1).", "2", above=0)
_BECAUSE = Setting("text", "The reason that a record gives when the rule fires.", '"We already own it."')
_WHEN = Setting("condition", "The rule fires when this holds.", "nearest.similarity > 0.9", required=True)

BLOCKS = {
    FILE: Block(
        "A spec.",
        {
            "aesml": Setting("whole", "The version of the language.", "1", True, at_least=1, at_most=1),
            "extends": Setting("path", "A spec to inherit, and to override block by block.", '"base.aesml"'),
        },
        (*REQUIRED_BLOCKS, "ethics", "test"),
    ),
    "corpus": Block(
        "The works that candidates are measured against.",
        {
            "modality": _choice("The kind of work.", "text", "image", "audio", required=True),
            "works": Setting("path", "A catalogue, a folder or a glob.", '"collection.csv"', True),
            "steward": Setting("text", "Who answers for the choice of corpus.", '"The board"', True),
            "rationale": Setting("text", "Why these works are the yardstick.", '"It is what we hold."', True),
            "where": Setting("condition", "Which rows of the catalogue count.", "work.year >= 1800"),
            "strata": Setting(
                "strata",
                "The genres that a work is compared within: a column, `discovered` (default) or `none`.",
                "work.genre",
                choices=("discovered", "none"),
            ),
            "group": Setting("column", "Works that share it stay on one side of any split.", "work.artist"),
            "target": Setting(
                "column", "A numeric column of reception, which `axes` predicts.", "work.rating"
            ),
            "bundle": Setting("column", "Rows that share it are versions of one work.", "work.original"),
        },
        ("columns", "prior"),
        once=True,
    ),
    "columns": Block(
        "Names for the catalogue's headers, for candidates too.",
        {},
        named=False,
        once=True,
        any_key=Setting("text", "The header, as the catalogue spells it.", '"Artist/Maker"'),
    ),
    "prior": Block(
        "A part of the corpus to measure divergence from, as in `NAME.kl`.",
        {
            "where": Setting("condition", "Which corpus works belong to it.", "work.year < 1900", True),
        },
    ),
    "encoder": Block(
        "The model that turns a work into a cloud of units.",
        {
            "model": Setting(
                "model",
                "A Hugging Face name or a folder, in quotes; or `spectral`, or `precomputed`.",
                '"facebook/dinov2-small"',
                True,
                choices=("spectral", "precomputed"),
            ),
            "licence": Setting("text", "The model's licence, for the record.", '"Apache-2.0"'),
            "revision": Setting("text", "The model's commit.", '"COMMIT"'),
            "layer": Setting(
                "whole", "The layer whose hidden states are read.", "6", at_least=0, at_most=1000
            ),
            "precision": _choice("Default: the fastest that agrees with float32.", "int8", "float32"),
            "remote_code": Setting(
                "truth", "Whether the model may run code of its own (default false).", "false"
            ),
            "unit": _choice("Text: what one unit is (default `paragraph`).", "paragraph", "sentence", "line"),
            "sample": Setting(
                "whole", "Text: units read from a long work (default all).", "256", at_least=16
            ),
            "patches": Setting(
                "whole", "Images: patches a picture (default 256).", "256", at_least=16, at_most=16384
            ),
            "clip": Setting(
                "number", "Audio: seconds heard, from the middle (default 30).", "30", above=0, at_most=3600
            ),
            "frames": Setting("whole", "Audio: units a clip (default 45).", "45", at_least=16, at_most=16384),
        },
        once=True,
    ),
    "channels": Block(
        "What is measured.",
        {
            "version": Setting(
                "whole", "Pins the definition of every feature.", "1", True, at_least=1, at_most=1
            ),
            "basis": Setting(
                "whole", "Dimensions of the corpus's basis (default 32).", "32", at_least=1, at_most=4096
            ),
            "min_units": Setting("whole", "A shorter work is declined (default 16).", "16", at_least=16),
        },
        ("axis",),
        once=True,
    ),
    "axis": Block(
        "A direction between two sets of works, which members can weight by its name.",
        {
            "toward": Setting(
                "side",
                "Its high end: a condition on corpus works, or examples (phrases for text, else files).",
                'work.genre == "pastoral"',
                True,
                many=True,
            ),
            "away": Setting(
                "side", "Its low end (default: the rest of the corpus).", "work.year > 1950", many=True
            ),
        },
    ),
    "audience": Block(
        "Whose taste counts, and how their scores combine.",
        {
            "aggregate": _choice(
                "How the members' scores combine; required with several members.", *AGGREGATES
            ),
            "priority": Setting(
                "member", "Lexicographic: the members, first say first.", "First, Second", many=True
            ),
            "tolerance": Setting(
                "number",
                "Lexicographic: a member this near the threshold defers to the next (default 0).",
                "0.25",
                at_least=0,
            ),
        },
        ("member", "panel"),
        once=True,
    ),
    "member": Block(
        "One voice, with declared weights or with ratings to fit them from.",
        {
            "credence": _CREDENCE,
            "ratings": Setting("path", "A table of `work, rating` over corpus works.", '"ratings.csv"'),
            "recuse": Setting(
                "condition", "The member stands aside when this holds.", 'work.donor == "Trust"'
            ),
        },
        ("weights",),
    ),
    "weights": Block(
        "A member's taste. Only the proportions matter.",
        {},
        named=False,
        once=True,
        any_key=Setting("fraction", "More of this is better if positive, worse if negative.", "0.5"),
    ),
    "panel": Block(
        "Many raters, fitted and clustered into the members `NAME_1`, `NAME_2`, ...",
        {
            "ratings": Setting(
                "path", "A table of `rater, work, rating` over corpus works.", '"ratings.csv"', True
            ),
            "clusters": Setting(
                "whole", "How many members it becomes (default 1).", "2", at_least=1, at_most=100
            ),
            "credence": _CREDENCE,
        },
    ),
    "norms": Block(
        "What turns a score into a verdict, and accepted works into a selection.",
        {
            "threshold": Setting(
                "number", "The lowest score accepted; 0 is the typical corpus work.", "0", True
            ),
            "compare": _choice(
                "What z is measured against (default `within_stratum`).", "within_stratum", "whole_corpus"
            ),
            "select": Setting(
                "whole", "How many accepted works a batch picks (default all).", "5", at_least=1
            ),
            "diversity": Setting(
                "number", "The picks' least spread, as a share of the corpus's.", "0.8", at_least=0
            ),
            "window": Setting(
                "whole", "How many past picks a stream remembers (default 50).", "50", at_least=1
            ),
            "invariance": _choice(
                "Edits that should not change a work's measurements.",
                *(name for names in TRANSFORMATIONS.values() for name in names),
                many=True,
            ),
            "envelope": Setting(
                "number",
                "The largest within-work over between-work spread of a weighted feature.",
                "0.5",
                above=0,
            ),
            "balance": Setting(
                "number",
                "The largest share of a member's weight on one channel.",
                "0.7",
                above=0,
                at_most=1,
            ),
        },
        (*RULES, "quota"),
        once=True,
    ),
    "prohibition": Block("Rejects a work, whatever its score.", {"when": _WHEN, "because": _BECAUSE}),
    "obligation": Block(
        "Rejects a work that does not meet it.",
        {
            "require": Setting("condition", "The rule fires when this fails.", "has(work.artist)", True),
            "because": _BECAUSE,
        },
    ),
    "referral": Block("Sends a work to people.", {"when": _WHEN, "because": _BECAUSE}),
    "quota": Block(
        "A hard limit on the selection.",
        {
            "per": Setting("column", "Limits the picks for each value of this column.", "work.artist"),
            "total": Setting("column", "Limits the sum of this column over the picks.", "work.price"),
            "where": Setting("condition", "Limits the picks that meet this.", "work.year < 1900"),
            "at_most": Setting("number", "The upper limit.", "1", at_least=0),
            "at_least": Setting("whole", "With `where`: the lower limit.", "1", at_least=0),
        },
    ),
    "ethics": Block(
        "What the policy may not read or reveal.",
        {
            "protected": Setting("column", "Columns that only quotas may read.", "work.gender", many=True),
            "parity": Setting(
                "number",
                "The lowest acceptable ratio of acceptance rates between protected groups (default 0.8).",
                "0.8",
                at_least=0,
                at_most=1,
            ),
            "private": Setting(
                "column", "Columns that are never read, stored or shown.", "work.email", many=True
            ),
            "blind": Setting("truth", "Replaces ids and paths by opaque ones (default false).", "true"),
        },
        once=True,
    ),
    "audit": Block(
        "What is written down.",
        {
            "formats": _choice(
                "The reports to write (default `html`).", "html", "markdown", "csv", "parquet", many=True
            ),
            "log": Setting(
                "text", "The decision log, relative to where the evaluator runs.", '"decisions.sqlite"'
            ),
            "template": Setting("path", "Your own Jinja report.", '"report.html.j2"'),
            "letter": Setting("path", "Your own Jinja letter, written for each work.", '"letter.txt.j2"'),
        },
        once=True,
    ),
    "test": Block(
        "A case that the policy must decide as expected.",
        {
            "given": Setting("given", "An imagined work, as equalities.", "z.divergence == 1", many=True),
            "work": Setting("path", "A real work to judge.", '"example.jpg"'),
            "expect": Setting("condition", "What must hold.", 'verdict == "accept"', True, many=True),
        },
    ),
}
