"""Which back ends and precisions a build may use."""

import importlib.metadata
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from aesml_compiler import ir
from aesml_grammar.errors import AesmlError
from aesml_runtime import cache
from aesml_runtime.encoders import loading, repository
from aesml_runtime.encoders.cloud import Cloud
from aesml_runtime.encoders.encoder import Encoder
from aesml_runtime.encoders.network import cosines
from aesml_runtime.encoders.options import Options
from aesml_runtime.encoders.pin import LADDER, Pin
from aesml_runtime.works.content import READER_VERSION, fingerprints
from aesml_runtime.works.work import Work

log = logging.getLogger(__name__)

COMPARED_WORKS = 4
COMPARED_UNITS = 64
"""Of each text. The cosine is a mean over units, and a few hundred settle it."""

_LIBRARIES = ("numpy", "onnxruntime", "sentence-transformers", "tokenizers", "torch", "transformers")
_memo = cache.Store("pins")


def reference(spec: ir.Spec, base: Path, options: Options) -> Pin:
    """The float32 pin."""
    pin = Pin.declared(spec)
    options.device_for(pin)  # an absent device is reported before anything is downloaded
    if pin.kind != "model":
        return pin if pin.kind == "precomputed" else _remembered(pin, [], lambda: _probed(pin, options, base))
    options.require_trust(pin)
    pin = repository.located(pin, spec.encoder.revision, base)

    def measure() -> Pin:
        obstacle = loading.convert(pin, base)
        if obstacle:
            log.info("`%s` does not convert: %s", pin.model, obstacle)
        # Probed on the CPU, so that the build says the same wherever it was compiled.
        on_cpu = Options("cpu", options.trust_remote_code)
        return _probed(pin.but(backend="torch" if obstacle else "onnxruntime"), on_cpu, base)

    return _remembered(pin, [], measure)


def pins(spec: ir.Spec, base: Path, sample: Sequence[Work], options: Options) -> Iterator[Pin]:
    """The pins that agree with float32 on the sample by cosine, fastest first. The last is float32."""
    exact = reference(spec, base, options)
    precision = spec.encoder.precision or ("int8" if options.device_for(exact) == "cpu" else "float32")
    if exact.kind == "precomputed":
        clouds = Encoder(exact, options).clouds(sample)
        found = Counter(cloud.units.shape[1] for cloud in clouds if isinstance(cloud, Cloud))
        exact = exact.but(dimension=max(found, key=found.__getitem__, default=None))
    elif exact.backend == "torch" and spec.encoder.precision == "int8":
        raise AesmlError(
            f"`{exact.model}` has no int8 conversion", "remove `precision`, or set it to `float32`"
        )
    elif exact.backend == "torch":
        log.warning("`%s` will run in torch, which is slower", exact.model)
    elif exact.backend == "onnxruntime" and precision == "int8":
        yield from _fast(exact, base, sample, Options("cpu", options.trust_remote_code))
    yield exact


def _fast(exact: Pin, base: Path, sample: Sequence[Work], options: Options) -> Iterator[Pin]:
    contents = zip(fingerprints(sample), sample, strict=True)
    compared = dict(sorted({c: work for c, work in contents if isinstance(c, str)}.items())[:COMPARED_WORKS])
    for recipe in LADDER:
        pin = exact.but(precision="int8", recipe=recipe)
        pin = _remembered(
            pin, list(compared), partial(_compared, pin, exact, list(compared.values()), options, base)
        )
        if pin.drift <= loading.MOST_DRIFT:
            yield pin
        else:
            log.warning("not using %s: its mean cosine to float32 is only %.3f", pin.path, 1 - pin.drift)
        loading.forget(pin)


def _probed(pin: Pin, options: Options, base: Path) -> Pin:
    probe = loading.load(pin, options, base).probe().mean(axis=0)
    return pin.but(dimension=len(probe), probe=tuple(float(f"{value:.6g}") for value in probe))


def _compared(pin: Pin, exact: Pin, works: list[Work], options: Options, base: Path) -> Pin:
    """The pin with its distances from float32, on the probe and on the works."""
    reader = loading.load(pin.but(probe=()), options, base)
    pin = pin.but(probe_drift=loading.probe_drift(pin, reader))
    less = {"sample": min(pin.sample or COMPARED_UNITS, COMPARED_UNITS)} if pin.modality == "text" else {}
    ours, theirs = (list(Encoder(p.but(**less), options, base).clouds(works)) for p in (pin, exact))
    agreement = [
        cosines(a.units, b.units) if isinstance(a, Cloud) else np.zeros(len(b.units))
        for a, b in zip(ours, theirs, strict=True)
        if isinstance(b, Cloud)
    ] or [cosines(reader.probe(), loading.load(exact, options, base).probe())]
    return pin.but(drift=max(0.0, float(1 - np.concatenate(agreement).mean())))


def _remembered(pin: Pin, contents: list[str], measure: Callable[[], Pin]) -> Pin:
    # Measured afresh after an upgrade, or compiling again would not cure a probe that no longer agrees.
    versions = [importlib.metadata.version(name) for name in _LIBRARIES]
    key = ir.digest([pin.digest, pin.remote_code, READER_VERSION, versions, contents])
    known = _memo.get([key]).get(key)
    if known is None:
        known = measure().model_dump_json().encode()
        _memo.put({key: known})
    return Pin.model_validate_json(known).but(model=pin.model, folder=pin.folder)
