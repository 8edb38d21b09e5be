"""30 s tracks to clouds at layer 6 of wav2vec2-base, against librosa and transformers with their defaults."""

from functools import partial

import numpy as np

from benchmarks.bench import timed
from benchmarks.encoding import WAV2VEC, encode, figures, ladder

LAYER = 6


def run(bench):
    from transformers import AutoFeatureExtractor, AutoModel

    first, *files = bench.files("music/catalogue.csv")[: 2 if bench.quick else 7]
    usual = partial(
        baseline, AutoFeatureExtractor.from_pretrained(WAV2VEC), AutoModel.from_pretrained(WAV2VEC)
    )
    usual([first], duration=2)
    seconds, _ = timed(partial(usual, files))
    rungs = ladder("audio", WAV2VEC, f"layer: {LAYER};")
    _, exact = encode(rungs[-1].but(backend="torch"), files[:1])
    yield from figures(f"wav2vec2 layer {LAYER}, {len(files)} tracks", rungs, files, seconds, exact, target=2)


def baseline(extractor, model, files, duration=None):
    import librosa
    import torch

    units = []
    for file in files:
        samples, rate = librosa.load(file, sr=extractor.sampling_rate, duration=duration)
        with torch.inference_mode():
            inputs = extractor(samples, sampling_rate=rate, return_tensors="pt")
            states = model(**inputs, output_hidden_states=True).hidden_states[LAYER][0].numpy()
        units += [frame.mean(axis=0) for frame in np.split(states, np.arange(1, 45) * len(states) // 45)]
    return np.array(units)
