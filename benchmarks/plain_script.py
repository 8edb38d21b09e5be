"""What a competent user would write to measure new works. Its arguments are MODEL, CORPUS and WORK...

CORPUS holds a basis that was fitted earlier. There are no standard errors, rules, log or report.
"""

import json
import sys
from pathlib import Path

import numpy as np

from benchmarks.plain_features import Corpus, features


def text_clouds(model, paths):
    from sentence_transformers import SentenceTransformer

    encoder = SentenceTransformer(model, device="cpu")
    for path in paths:
        parts = path.read_text("utf-8").split("\n\n")
        yield encoder.encode([" ".join(part.split()) for part in parts if part.strip()])


def image_clouds(model, paths):
    import torch
    from PIL import Image
    from transformers import AutoImageProcessor, AutoModel

    processor, network = AutoImageProcessor.from_pretrained(model), AutoModel.from_pretrained(model)
    for start in range(0, len(paths), 8):
        pictures = [Image.open(path).convert("RGB") for path in paths[start : start + 8]]
        with torch.inference_mode():
            yield from (
                network(**processor(images=pictures, return_tensors="pt")).last_hidden_state[:, 1:].numpy()
            )


if __name__ == "__main__":
    model, corpus, works = sys.argv[1], Corpus(**np.load(sys.argv[2])), list(map(Path, sys.argv[3:]))
    for cloud in (text_clouds if works[0].suffix == ".txt" else image_clouds)(model, works):
        print(json.dumps({name: float(value) for name, value in features(cloud, corpus).items()}))
