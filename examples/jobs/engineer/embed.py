"""Stand in for your own model: save each generated track as 40 coarse spectra, in Parquet."""

import csv
import wave
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def embed(path):
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    spectra = np.abs(np.fft.rfft(samples.reshape(40, -1)))[:, :2400]
    bands = np.log(spectra.reshape(40, 48, -1).mean(axis=2))
    return (bands - bands.mean()).tolist()


for source, target in (("catalogue.csv", "tracks.parquet"), ("new.csv", "last-week.parquet")):
    with Path("tracks", source).open(encoding="utf-8") as file:
        rows = [
            {
                "track_id": row["id"],
                "artist_name": row["artist"],
                "genre": row["genre"],
                "vectors": embed(Path("tracks", row["path"])),
            }
            for row in csv.DictReader(file)
        ]
    pq.write_table(pa.Table.from_pylist(rows), target)
