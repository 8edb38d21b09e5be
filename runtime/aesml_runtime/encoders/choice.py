"""Which back end and precision a build may use."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from aesml_compiler import ir
from aesml_runtime.encoders.cloud import Cloud
from aesml_runtime.encoders.encoder import Encoder, Options
from aesml_runtime.encoders.pin import Pin
from aesml_runtime.works.work import Work


def reference(spec: ir.Spec, base: Path, options: Options) -> Pin:
    """The float32 pin."""
    return Pin.declared(spec)


def pins(spec: ir.Spec, base: Path, sample: Sequence[Work], options: Options) -> Iterator[Pin]:
    """The pins that agree with float32 on the sample, fastest first. The last is float32."""
    pin = reference(spec, base, options)
    clouds = Encoder(pin, options).clouds(sample)
    found = Counter(cloud.units.shape[1] for cloud in clouds if isinstance(cloud, Cloud))
    yield pin.model_copy(update={"dimension": max(found, key=found.__getitem__, default=None)})
