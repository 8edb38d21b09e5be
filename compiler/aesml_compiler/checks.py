"""What must hold between settings. Each check reports to the file that is at fault."""

from collections import Counter
from collections.abc import Callable
from fractions import Fraction

from aesml_compiler import features, ir
from aesml_compiler.advice import listed
from aesml_compiler.reading import Reading
from aesml_compiler.sections import Entry, Section
from aesml_grammar.diagnostics import Fix

MODALITY_OF = {"unit": "text", "sample": "text", "patches": "image", "clip": "audio", "frames": "audio"}
NOT_FOR = {
    "spectral": ("revision", "layer", "precision", "remote_code"),
    "precomputed": ("revision", "layer", "precision", "remote_code", *MODALITY_OF),
}
ALREADY_SO = {"precision": "float32", "remote_code": False}
"""True of the built-in encoders, so a spec may say it."""


def _inapplicable(
    spec: Reading, section: Section, key: str, cause: Entry | None, why: str, help: str
) -> None:
    """An heir cannot unset what it inherits, so a setting lapses when the heir takes away its ground."""
    if not (entry := section.settings.get(key)) or key not in spec[section]:
        return
    del spec[section][key]
    if not (cause and cause.file.depth < entry.file.depth):
        entry.error("inapplicable-setting", f"`{key}` {why}", help, Fix(entry.span, ""))


def encoder_settings(spec: Reading) -> None:
    encoder, corpus = spec.root.one("encoder"), spec.root.one("corpus")
    if not encoder or not corpus:
        return
    kind, modality = spec[encoder].get("model", ("model",))[0], spec[corpus].get("modality")
    for key in NOT_FOR.get(kind, ()):
        if key in ALREADY_SO and spec[encoder].get(key) == ALREADY_SO[key]:
            del spec[encoder][key]
        why = f"does not apply to `{kind}`"
        _inapplicable(spec, encoder, key, encoder.settings["model"], why, "remove it")
    for key, home in MODALITY_OF.items():
        if modality not in (None, home):
            why = f"is for `{home}`, and this corpus is `{modality}`"
            _inapplicable(spec, encoder, key, corpus.settings["modality"], why, "remove it")
    if kind == "spectral" and modality not in (None, "audio"):
        message = f"`spectral` hears audio, and this corpus is `{modality}`"
        encoder.settings["model"].error("inapplicable-setting", message, "name a model, in double quotes")


def enough_units(spec: Reading) -> None:
    encoder, channels = spec.root.one("encoder"), spec.root.one("channels")
    least, modality = spec.of("channels").get("min_units"), spec.of("corpus").get("modality")
    if not (encoder and channels and least and modality) or spec[encoder].get("model") == (
        "precomputed",
        None,
    ):
        return
    key = {"text": "sample", "image": "patches", "audio": "frames"}[modality]
    units = spec[encoder].get(key, ir.Encoder.model_fields[key].default)
    if units is not None and units < least:
        message = f"`min_units` is {least} but `{key}` is {units}, so no work would be read at that length"
        channels.settings["min_units"].error("out-of-range", message, f"lower it, or raise `{key}`")


def members_have_taste(spec: Reading) -> None:
    for member in spec.within("audience", "member"):
        weights = member.one("weights")
        if member.lacks("weights", "ratings"):
            help = 'add `weights { ... }`, or `ratings: "ratings.csv";`'
            member.error("missing-setting", f"{member.title} has no `weights` and no `ratings`", help)
        elif weights and "ratings" in member.settings:
            message = f"{member.title} has both `weights` and `ratings`"
            member.settings["ratings"].error("conflicting-settings", message, "keep one, or make two members")
        elif weights and not weights.damaged and len(values := spec[weights]) == len(weights.settings):
            _not_zero(member, weights, values)


def _not_zero(member: Section, weights: Section, values: dict[str, Fraction]) -> None:
    if not ir.Member.model_construct(weights=values).covector():
        what = "cancel out" if any(values.values()) else "are all zero" if values else "are empty"
        help = "weight something, as in `divergence: 1;`"
        weights.error("zero-weights", f"the weights of {member.title} {what}", help)


def aggregation_declared(spec: Reading) -> None:
    if not (audience := spec.root.one("audience")):
        return
    members, panels = audience.all("member"), audience.all("panel")
    if audience.lacks("member", "panel"):
        audience.error("missing-block", f"{audience.title} has no members", "add `member Name { ... }`")
    elif (panels or len(members) > 1) and audience.lacks("aggregate"):
        voices = "a panel" if panels else f"{len(members)} members"
        message = f"{audience.title} has {voices} but does not say how they combine"
        help = f"add `aggregate: summative;` (or {', '.join(f'`{rule}`' for rule in ir.AGGREGATES[1:])})"
        audience.error("undeclared-aggregation", message, help, audience.adding("aggregate: summative;"))


def priority(spec: Reading) -> None:
    if not (audience := spec.root.one("audience")):
        return
    values, aggregate = spec[audience], audience.settings.get("aggregate")
    if values.get("aggregate") != "lexicographic":
        for key in ("priority", "tolerance") if "aggregate" in values or audience.lacks("aggregate") else ():
            why = "applies only to `aggregate: lexicographic`"
            _inapplicable(spec, audience, key, aggregate, why, "remove it, or change `aggregate`")
        return
    if aggregate and audience.lacks("priority"):
        if len(spec.vocabulary.members) == 1:
            values["priority"] = list(spec.vocabulary.members)
            return
        line = f"priority: {', '.join(voice.name for voice in audience.all('member', 'panel'))};"
        aggregate.error("missing-setting", "`lexicographic` needs a `priority`", f"add it, as in `{line}`")
    if "priority" not in values:
        return
    entry, panels = (
        audience.settings["priority"],
        {p.name: spec.panel_members(p) for p in audience.all("panel")},
    )
    known = spec.vocabulary.members | dict.fromkeys(panels)
    for name, node in zip(values["priority"], entry.node.values, strict=True):
        if name not in known and known and not audience.damaged:
            entry.file.unknown(node.span, name, known, "unknown-name", f"`{name}` is not in {audience.title}")
    ranked = [member for name in dict.fromkeys(values["priority"]) for member in panels.get(name, [name])]
    for name in (name for name, count in Counter(ranked).items() if count > 1):
        entry.error("duplicate", f"`{name}` is in `priority` twice, once through its panel", "keep one")
    values["priority"] = ranked


def invariance(spec: Reading) -> None:
    norms, corpus, encoder = (spec.root.one(kind) for kind in ("norms", "corpus", "encoder"))
    if not (norms and corpus and encoder):
        return
    if spec[encoder].get("model") == ("precomputed", None):
        why, help = (
            "cannot transform `precomputed` works",
            "remove it; a `bundle` column can pair versions of a work",
        )
        _inapplicable(spec, norms, "invariance", None, why, help)
    fitting = features.TRANSFORMATIONS.get(modality := spec[corpus].get("modality", ""), ())
    if fitting and (foreign := [name for name in spec[norms].get("invariance", ()) if name not in fitting]):
        message = f"{listed(foreign, 'and')} cannot be applied to `{modality}`"
        norms.settings["invariance"].error(
            "inapplicable-setting", message, f"choose from {listed(fitting, 'and')}"
        )
    if norms.lacks("invariance") and corpus.lacks("bundle"):
        help = "add `invariance` to the norms, or `bundle` to the corpus"
        _inapplicable(spec, norms, "envelope", None, "has no versions of a work to measure", help)


def quota_kinds(spec: Reading) -> None:
    for quota in spec.within("norms", "quota"):
        kinds = [key for key in ("per", "total", "where") if key in quota.settings]
        if quota.lacks("per", "total", "where"):
            quota.error("missing-setting", f"{quota.title} limits nothing", "add `per`, `total` or `where`")
        elif len(kinds) > 1:
            message = f"{quota.title} has {listed(kinds, 'and')}"
            quota.error("conflicting-settings", message, "make a quota of each")


def quota_limits(spec: Reading) -> None:
    for quota in spec.within("norms", "quota"):
        values, column = spec[quota], quota.settings.get("per") or quota.settings.get("total")
        if column:
            why = "applies only to a quota with `where`"
            _inapplicable(spec, quota, "at_least", column, why, "remove it")
        if quota.lacks("at_most") and (column or quota.lacks("at_least")):
            quota.error("missing-setting", f"{quota.title} has no limit", "add it, as in `at_most: 1;`")
        if "at_most" in values and quota.lacks("total") and not values["at_most"].is_integer():
            message = "`at_most` counts works here, so it takes a whole number"
            quota.settings["at_most"].error("invalid-value", message, "write it as in `at_most: 2;`")
        if values.get("at_least", 0) > values.get("at_most", float("inf")):
            quota.settings["at_least"].error("out-of-range", "`at_least` is more than `at_most`", "lower it")


def ethics(spec: Reading) -> None:
    if not (block := spec.root.one("ethics")):
        return
    protected, private = spec.vocabulary.protected, spec[block].get("private", ())
    if block.lacks("protected"):
        _inapplicable(
            spec, block, "parity", None, "has no groups to compare", "add `protected: work.COLUMN;`"
        )
    for column in private:
        if column in protected:
            message = f"`work.{column}` is both protected and private"
            help = "keep one: parity is reported by the column's values, which `private` forbids"
            block.settings["private"].error("conflicting-settings", message, help)
        elif column in ("id", "path"):
            message = f"`work.{column}` cannot be private: every record has one"
            block.settings["private"].error("invalid-value", message, "write `blind: true;` to hide it")


def column_names(spec: Reading) -> None:
    """A second name for a guarded column would let the spec read it."""
    guarded = {"private": spec.vocabulary.private, "protected": spec.vocabulary.protected}
    for columns in spec.within("corpus", "columns"):
        headers = spec.vocabulary.headers
        for name in (name for name in headers if "." in name):
            columns.settings[name].error("invalid-value", f"`{name}` cannot name a column", "write one word")
        for guard, names in guarded.items():
            owners = {column: column for column in names} | {headers[c]: c for c in names if c in headers}
            for name, header in headers.items():
                if header in owners and name not in names:
                    message = f"`{name}` would be a second name for the {guard} `work.{owners[header]}`"
                    columns.settings[name].error(
                        f"{guard}-column", message, f"remove it, or make `work.{name}` {guard}"
                    )


def tests(spec: Reading) -> None:
    for test in spec.root.all("test"):
        if test.settings.keys() >= {"given", "work"}:
            message = f"{test.title} has both `given` and `work`"
            test.settings["work"].error("conflicting-settings", message, "keep one, or make two tests")


CHECKS: tuple[Callable[[Reading], None], ...] = (
    encoder_settings, enough_units, members_have_taste, aggregation_declared, priority, invariance,
    quota_kinds, quota_limits, ethics, column_names, tests,
)  # fmt: skip
