"""Every setting of a spec, read into plain values. Names are declared first, so order means nothing."""

from typing import Any

from aesml_compiler import features, vocabulary
from aesml_compiler.sections import Entry, Section
from aesml_compiler.settings import BLOCKS, FILE, REQUIRED_BLOCKS, RULES
from aesml_compiler.values import Values
from aesml_compiler.vocabulary import DISCOVERED_AXIS, Vocabulary

SCOPES = {
    **dict.fromkeys(RULES, vocabulary.RULE),
    "member": vocabulary.RECUSAL,
    "quota": vocabulary.QUOTA,
    "test": vocabulary.EXPECTATION,
}


class Reading:
    """`reading[section]` holds those of a section's settings that could be read."""

    def __init__(self, root: Section, numeric: set[str]) -> None:
        self.root = root
        self.vocabulary = Vocabulary()
        self.vocabulary.numeric = numeric
        self._values: dict[Section, dict[str, Any]] = {}
        self._declare()
        for section in root.walk():
            self[section]
            _require(section)

    def __getitem__(self, section: Section | None) -> dict[str, Any]:
        if section is None:
            return {}
        if section not in self._values:
            values = {key: self._read(section, entry) for key, entry in sorted(section.settings.items())}
            self._values[section] = {key: value for key, value in values.items() if value is not None}
        return self._values[section]

    def of(self, kind: str) -> dict[str, Any]:
        """The values of a top-level block."""
        return self[self.root.one(kind)]

    def within(self, parent: str, *kinds: str) -> list[Section]:
        section = self.root.one(parent)
        return section.all(*kinds) if section else []

    def panel_members(self, panel: Section) -> list[str]:
        return [f"{panel.name}_{number + 1}" for number in range(self[panel].get("clusters", 1))]

    def _read(self, section: Section, entry: Entry) -> Any:
        table = BLOCKS[section.kind]
        if section.kind == "weights" and not self.vocabulary.measurable(
            entry.node.key, entry.key, entry.file
        ):
            return None
        setting = table.any_key or table.settings[entry.key]
        return Values(entry, setting, self.vocabulary, SCOPES.get(section.kind, vocabulary.CELLS)).read()

    def _declare(self) -> None:
        names, ethics = self.vocabulary, self.of("ethics")
        for columns in self.within("corpus", "columns"):
            names.headers = {name: "_".join(header.lower().split()) for name, header in self[columns].items()}
        names.protected, names.private = (
            names.guarded(ethics.get(key, ())) for key in ("protected", "private")
        )
        if corpus := self.root.one("corpus"):
            names.has_target = not corpus.lacks("target")
            names.has_strata = self[corpus].get("strata") != ("none", None)
        sums = [self.of("corpus").get("target")]
        for prior in self.within("corpus", "prior"):
            if prior.name == features.OWN:
                _clash(prior, "the built-in prior, a work's own stratum")
            names.add_prior(prior.name)
        for axis in self.within("channels", "axis"):
            if (
                axis.name in names.features
                or axis.name in names.channels
                or DISCOVERED_AXIS.fullmatch(axis.name)
            ):
                _clash(axis, "a channel" if axis.name in names.channels else "a feature")
            names.features[axis.name] = None
        self._declare_members()
        self._declare_rules()
        sums += [self[quota].get("total") for quota in self.within("norms", "quota")]
        names.numeric |= set(filter(None, sums))

    def _declare_members(self) -> None:
        taken: dict[str, str] = {}
        for panel in self.within("audience", "panel"):
            self.vocabulary.members |= dict.fromkeys(self.panel_members(panel))
            taken |= dict.fromkeys(self.panel_members(panel), f"a member of {panel.title}")
        for voice in self.within("audience", "panel") + self.within("audience", "member"):
            if voice.name in taken:
                _clash(voice, taken[voice.name])
            taken[voice.name] = voice.title
            if voice.kind == "member":
                self.vocabulary.members[voice.name] = None

    def _declare_rules(self) -> None:
        taken = {"threshold": "the reason that records give when the score decides"}
        for rule in sorted(self.within("norms", *RULES), key=lambda rule: (-rule.file.depth, rule.span)):
            if rule.name in taken:
                _clash(rule, taken[rule.name])
            taken[rule.name] = f"the {rule.kind} at {rule.file.source.file}:{rule.span.line}"
            self.vocabulary.rules[rule.name] = None


def _clash(section: Section, owner: str) -> None:
    if section.name:
        section.error("name-clash", f"`{section.name}` already names {owner}", f"rename this {section.kind}")


def _require(section: Section) -> None:
    for key, setting in BLOCKS[section.kind].settings.items():
        if setting.required and section.lacks(key):
            line = f"{key}: {setting.example};"
            fixed = setting.at_least is not None and setting.at_least == setting.at_most
            help = f"add `{line}`" if fixed else f"add it, as in `{line}`"
            section.error(
                "missing-setting",
                f"{section.title} has no `{key}`",
                help,
                section.adding(line) if fixed else None,
            )
    for kind in REQUIRED_BLOCKS if section.kind == FILE else ():
        if section.lacks(kind):
            section.error("missing-block", f"the spec has no `{kind}` block", f"add `{kind} Name {{ ... }}`")
