"""A checked spec and its corpus become a build."""

import importlib.metadata
import logging
import platform
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aesml_compiler import ir
from aesml_compiler.loader import Loaded, load
from aesml_grammar.errors import AesmlError
from aesml_runtime import excerpts, fidelity
from aesml_runtime.build import TARGETS, Build, Target, check_output
from aesml_runtime.conditions import holds
from aesml_runtime.discover import discover
from aesml_runtime.discover.manifold import Manifold
from aesml_runtime.encoders.choice import pins, reference
from aesml_runtime.encoders.encoder import Encoder, Options
from aesml_runtime.encoders.pin import Pin
from aesml_runtime.mediate.fitting import fit_members
from aesml_runtime.mediate.policy import Policy
from aesml_runtime.studies.reception import Reception
from aesml_runtime.tensors import Tensors
from aesml_runtime.workers import Workers
from aesml_runtime.works.catalogue import corpus_works, require_files
from aesml_runtime.works.work import Work

log = logging.getLogger(__name__)

LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch", "transformers", "onnxruntime", "pillow", "av")


class Fit(NamedTuple):
    pin: Pin
    manifold: Manifold
    policy: Policy
    change: dict[str, float]
    """Of each feature's z against float32; empty for float32 itself."""


def compile_spec(
    path: Path,
    target: Target = "batch",
    output: Path | None = None,
    locked: bool = False,
    options: Options | None = None,
    workers: Workers | None = None,
) -> Build:
    """Compile a spec. Given `output`, write the build there, and the lock beside the spec."""
    from aesml_runtime import lock

    options = options or Options()
    loaded = load(path)
    if output:
        check_output(output)
    works = _corpus(loaded)
    if locked:
        lock.require(loaded, works, options)
    build = assemble(loaded, target, options, workers, works)
    if output:
        from aesml_runtime.reports.card import card

        build.save(output, card(build))
        if not locked:
            lock.update(loaded, works, options)
    return build


def assemble(
    loaded: Loaded,
    target: Target,
    options: Options,
    workers: Workers | None = None,
    works: Sequence[Work] | None = None,
) -> Build:
    """The build, in memory. `works` is the corpus, if it has been listed already."""
    if target not in TARGETS:
        raise AesmlError(f"`{target}` is not a target", f"choose one of {', '.join(TARGETS)}")
    spec, works = loaded.spec, works or _corpus(loaded)
    templates = _templates(loaded)
    fit = _fit(loaded, works, options, workers or Workers())
    fit.policy.check(fit.manifold.envelope)
    held = spec.candidate_columns() & set(works[0].cells or ())
    return Build(
        target=target,
        name=loaded.path.name,
        text=loaded.text,
        spec=spec,
        pin=fit.pin,
        manifold=fit.manifold,
        fitted=fit.policy.fitted,
        columns={column: [(work.cells or {})[column] for work in works] for column in sorted(held)},
        reception=Reception.of(spec, fit.manifold, works),
        templates=templates,
        provenance=_provenance(spec, fit),
        find_previews=partial(excerpts.previews, spec, fit.manifold, works),
        find_passages=partial(excerpts.passages, spec, fit.manifold, works),
    )


def _corpus(loaded: Loaded) -> list[Work]:
    works = corpus_works(loaded.spec, loaded.base)
    if where := loaded.spec.corpus.where:
        counted = holds(where, works)
        if unknown := int(np.isnan(counted).sum()):
            log.warning("`where` is unknown for %d of the corpus's rows, which are left out", unknown)
        works = [works[index] for index in np.flatnonzero(counted == 1)]
        if not works:
            raise AesmlError("no row of the corpus meets `where`", "check its columns and their spelling")
    require_files(works)
    return works


def _templates(loaded: Loaded) -> dict[str, str]:
    templates: dict[str, str] = {}
    for setting in ("template", "letter"):
        if name := getattr(loaded.spec.audit, setting):
            from aesml_runtime.reports.custom import check

            try:
                templates[setting] = (loaded.base / name).read_text(encoding="utf-8-sig")
            except OSError as error:
                raise AesmlError(
                    f"the {setting} `{name}` cannot be read: {error.strerror}",
                    f"`{setting}` is a path from the spec's folder",
                ) from None
            except UnicodeDecodeError:
                raise AesmlError(f"the {setting} `{name}` is not UTF-8 text", "save it as UTF-8") from None
            check(templates[setting], name, setting)
    return templates


def _fit(loaded: Loaded, works: Sequence[Work], options: Options, workers: Workers) -> Fit:
    """With the fastest encoder that leaves the features that decide as float32 has them."""
    spec, base = loaded.spec, loaded.base
    which = fidelity.sample(spec, works)
    exact = Encoder(reference(spec, base, options), options, base)

    def measured(fit: Fit, encoder: Encoder) -> Fit | None:
        if encoder.pin.precision == "float32":
            return fit
        change = fidelity.changes(fit.manifold, encoder, exact, works, which, workers)
        if moved := fidelity.excess(change, fit.policy):
            worst = max(moved, key=moved.__getitem__)
            log.warning(
                "not using %s: against float32 it moves the z of `%s` by %.2f, and the limit is %.2f",
                *(encoder.pin.path, worst, moved[worst], fidelity.MOST_CHANGE),
            )
            return None
        return fit._replace(change=change)

    earlier: Fit | None = None
    for pin in pins(spec, base, [works[index] for index in which], options):
        encoder = Encoder(pin, options, base)
        # A manifold that was turned down can still screen the next encoder, before it reads the whole corpus.
        if earlier and not measured(earlier, encoder):
            continue
        manifold = discover(spec, base, works, encoder, workers)
        corpus = Tensors(manifold.layout, works, manifold.rows, [None] * len(works))
        policy = Policy(spec, manifold.layout, fit_members(spec, base, corpus, manifold.envelope))
        earlier = Fit(pin, manifold, policy, {})
        if fit := measured(earlier, encoder):
            return fit
    raise AssertionError("the last pin is float32, which is never turned down")


def _provenance(spec: ir.Spec, fit: Fit) -> dict[str, Any]:
    contents = zip(fit.manifold.ids, fit.manifold.rows["sha256"].tolist(), strict=True)
    return {
        "spec": spec.digest(),
        "manifold": fit.manifold.layout.manifold,
        "version": importlib.metadata.version("erisml-aes"),
        "corpus": ir.digest({id: content.decode() for id, content in contents}),
        "model": fit.pin.model or fit.pin.kind,
        "commit": fit.pin.commit,
        "precision": fit.pin.precision,
        "z_change": fit.change,
        "python": platform.python_version(),
        "libraries": {name: importlib.metadata.version(name) for name in LIBRARIES},
    }
