"""What the word under the cursor means, and where it is defined."""

import os

from lsprotocol import types
from pygls.uris import from_fs_path

from aesml_compiler import features
from aesml_compiler.settings import BLOCKS, RULES, Setting
from aesml_compiler.vocabulary import MEASURES
from aesml_grammar.diagnostics import START
from erisml_aes.lsp.outline import Family, Word

ROOTS = {
    "work": "A cell of the catalogue. An empty one is unknown, and a rule that is unknown refers the work.",
    "z": "In standard deviations from the typical corpus work.",
    "percentile": "As a rank among corpus works, from 0 to 100.",
    "value": "As measured, before any comparison with the corpus.",
    "se": "The standard error of the measured value.",
    "score": "The weighted mean of z-scores, in which 0 is the typical corpus work.",
    "stratum": "The name of the work's stratum.",
    "units": "The work's length, in units.",
    "nearest": "The cosine with the nearest corpus work. Copies nearly always pass 0.9.",
    "flag": "A warning about the work.",
    "verdict": "`accept`, `reject`, `refer` or `decline`.",
    "fired": "Whether the rule fired. An obligation fires when it fails.",
}
FUNCTIONS = {
    "has": "Whether a cell is filled, as in `has(work.artist)`. Unknown for a file with no catalogue row.",
    "abs": "A number without its sign.",
    "min": "The least of two numbers or more.",
    "max": "The greatest of two numbers or more.",
}
CHOICES = {
    "summative": "The score is the mean of the members' scores, by credence.",
    "rawlsian": "The score is the lowest member's.",
    "majority": "The score is the highest that members with more than half the credence all reach.",
    "lexicographic": "The first in `priority` who is over `tolerance` from the threshold gives the score.",
    "within_stratum": "A work is compared with corpus works of its own stratum.",
    "whole_corpus": "A work is compared with every corpus work.",
    "discovered": "Strata are clusters that are found in the corpus.",
    "spectral": "Built-in features of sound. Nothing is downloaded.",
    "precomputed": "Each work is given as an array of units, and no model is run.",
}
EXPRESSIONS = ("condition", "side", "given")


def setting_of(block: str, key: str) -> Setting | None:
    return BLOCKS[block].settings.get(key, BLOCKS[block].any_key) if block in BLOCKS else None


def measure(key: str) -> str:
    """A feature, a channel or a named axis, in a sentence or two."""
    told = f"{features.words(key)[0].upper()}{features.words(key)[1:]}."
    if key in features.BLENDS:
        return f"{told} A channel, which stands for {', '.join(f'`{f}`' for f in features.blend(key))}."
    return f"{told} In the channel `{features.channel_of(key)}`."


def measures(family: Family, channels: bool = True) -> list[str]:
    """What can be weighted."""
    priors = [
        *family.declared("prior"),
        *([] if family.setting("corpus", "strata") == "none" else [features.OWN]),
    ]
    targeted = bool(family.setting("corpus", "target"))
    named = features.measures(priors, family.declared("axis"), targeted)
    return [*features.channels(targeted), *named] if channels else named


def name_meaning(name: str) -> str | None:
    """Of a name in an expression, given that what it refers to is declared."""
    root, _, key = name.partition(".")
    if root in MEASURES and key:
        return f"{measure(key)} {ROOTS[root]}"
    if root == "flag" and key in features.FLAGS:
        refers = " The work is referred." if key in features.REFERRING_FLAGS else ""
        return f"True of a work if {features.FLAGS[key]}.{refers}"
    if root == "score" and key:
        return f"The score that `{key}` alone gives."
    return ROOTS.get(root) or FUNCTIONS.get(name)


def hover(family: Family, word: Word) -> str | None:
    told = _meaning(family, word)
    return told and f"`{word.text}`\n\n{told}"


def _meaning(family: Family, word: Word) -> str | None:
    if word.role in ("kind", "name"):
        return BLOCKS[word.block].help if word.block in BLOCKS else None
    setting = setting_of(word.block, word.text if word.role == "key" else word.key)
    if not setting or word.role == "string":
        return None
    if word.role == "key" and word.block == "weights":
        return f"{measure(word.text)}\n\n{setting.help}" if word.text in measures(family) else None
    if word.role == "key":
        choices = (
            f" One of {', '.join(f'`{c}`' for c in setting.choices)}." if setting.takes == "choice" else ""
        )
        return f"{setting.help}{choices}\n\n```aesml\n{word.text}: {setting.example};\n```"
    if word.text in setting.choices:
        return CHOICES.get(word.text, setting.help)
    root, _, key = word.text.partition(".")
    if root in MEASURES and key not in measures(family):
        return None
    return BLOCKS["member"].help if setting.takes == "member" else name_meaning(word.text)


def definitions(family: Family, word: Word) -> list[types.Location]:
    """Every place that declares a name, nearest first; for a block or setting, those that it overrides."""
    if word.role == "string":
        return _file(family, word)
    if word.role in ("kind", "name", "key") and word.block != "weights":
        root = family.files[0][0]
        same = [
            (b, w)
            for b, w in family.words()
            if b is not root and (w.role, w.blocks) == (word.role, word.blocks)
        ]
        return [types.Location(b.uri, b.range(w.span)) for b, w in same if w.text == word.text]
    root_name, _, key = word.text.partition(".")
    kinds: tuple[str, ...] = ()
    if word.block == "weights" or root_name in MEASURES:
        key, dot, _ = (word.text if word.block == "weights" else key).partition(".")
        kinds = ("prior",) if dot else ("axis",)
    elif word.key == "priority" or root_name == "score":
        key, kinds = word.text if word.key == "priority" else key, ("member", "panel")
        key = key if key in family.declared(*kinds) else key.rpartition("_")[0]
    elif root_name == "fired":
        kinds = RULES
    return [
        types.Location(buffer.uri, buffer.range(found.span))
        for buffer, found in family.words()
        if (found.role == "name" and found.block in kinds and found.text == key)
        or (
            root_name == "work"
            and (found.role, found.block) == ("key", "columns")
            and found.text.lower() == key.lower()
        )
    ]


def _file(family: Family, word: Word) -> list[types.Location]:
    root, setting = family.files[0][0], setting_of(word.block, word.key)
    if word.key == "extends" and family.files[1:]:
        return [types.Location(family.files[1][0].uri, root.range(START))]
    path = root.path.parent / word.text.replace("\\", "/")
    if setting and setting.takes == "path" and os.path.isfile(path):  # noqa: PTH113
        return [types.Location(from_fs_path(os.path.realpath(path)) or "", root.range(START))]
    return []
