"""Pictures to clouds of about 256 patches, against transformers' processor and model with their defaults.

The baseline runs batches of eight. The 4,000 px files are paintings enlarged, with a little grain so that
they cost as much to decode as a scan does.
"""

from functools import partial

import numpy as np
from PIL import Image

from benchmarks.bench import timed
from benchmarks.encoding import DINO_BASE, DINO_SMALL, encode, figures, ladder


def run(bench):
    from transformers import AutoImageProcessor, AutoModel

    paintings = bench.files("paintings/collection.csv")
    scans = [
        enlarged(file, bench.scratch / f"{i}.jpg")
        for i, file in enumerate(paintings[: 2 if bench.quick else 16])
    ]
    for name, model, count in (("DINOv2 small", DINO_SMALL, 96), ("DINOv2 base", DINO_BASE, 32)):
        rungs = ladder("image", model)
        usual = partial(baseline, AutoImageProcessor.from_pretrained(model), AutoModel.from_pretrained(model))
        usual(paintings[:1])
        for size, files, target in (
            ("448", paintings[: 4 if bench.quick else count], 2),
            ("4,000", scans, 3),
        ):
            _, exact = encode(rungs[-1].but(backend="torch"), files[:4])
            seconds, _ = timed(partial(usual, files))
            yield from figures(
                f"{name}, {len(files)} files of {size} px", rungs, files, seconds, exact, target
            )


def baseline(processor, model, files):
    import torch

    clouds = []
    for start in range(0, len(files), 8):
        pictures = [Image.open(file).convert("RGB") for file in files[start : start + 8]]
        with torch.inference_mode():
            clouds += model(**processor(images=pictures, return_tensors="pt")).last_hidden_state[:, 1:]
    return clouds


def enlarged(file, path):
    picture = Image.open(file).convert("RGB")
    picture = picture.resize([side * 4000 // max(picture.size) for side in picture.size])
    grain = np.random.default_rng(0).integers(-4, 5, (picture.height, picture.width, 1), np.int16)
    Image.fromarray((np.asarray(picture) + grain).clip(0, 255).astype(np.uint8)).save(path, quality=90)
    return path
