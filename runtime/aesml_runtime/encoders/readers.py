"""The reader for each modality, imported only when it is wanted."""

from typing import Any

from aesml_runtime.encoders.network import Reader
from aesml_runtime.encoders.pin import Pin


def reader(pin: Pin, network: Any) -> Reader:
    if pin.kind == "spectral":
        from aesml_runtime.encoders.spectral import SpectralReader

        return SpectralReader(pin)
    if pin.modality == "text":
        from aesml_runtime.encoders.text import TextReader

        return TextReader(pin, network)
    if pin.modality == "image":
        from aesml_runtime.encoders.image import ImageReader

        return ImageReader(pin, network)
    from aesml_runtime.encoders.audio import WaveformReader

    return WaveformReader(pin, network)
