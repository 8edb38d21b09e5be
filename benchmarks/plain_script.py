"""What a competent user would write to measure one new work. Its arguments are MODEL, CORPUS and WORK.

CORPUS holds a basis that was fitted earlier. There are no standard errors, rules, log or report.
"""

import json
import sys
from pathlib import Path

import numpy as np

from benchmarks.plain_features import Corpus, features


def text_cloud(model, path):
    from sentence_transformers import SentenceTransformer

    paragraphs = [" ".join(part.split()) for part in path.read_text("utf-8").split("\n\n") if part.strip()]
    return SentenceTransformer(model, device="cpu").encode(paragraphs)


def image_cloud(model, path):
    import torch
    from PIL import Image
    from transformers import AutoImageProcessor, AutoModel

    inputs = AutoImageProcessor.from_pretrained(model)(
        images=Image.open(path).convert("RGB"), return_tensors="pt"
    )
    with torch.inference_mode():
        return AutoModel.from_pretrained(model)(**inputs).last_hidden_state[0, 1:].numpy()


if __name__ == "__main__":
    model, corpus, work = sys.argv[1], Corpus(**np.load(sys.argv[2])), Path(sys.argv[3])
    cloud = (text_cloud if work.suffix == ".txt" else image_cloud)(model, work)
    print(json.dumps({name: float(value) for name, value in features(cloud, corpus).items()}))
