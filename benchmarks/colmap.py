"""Aligns a folder of photos with pycolmap, and prints its CPU seconds and the photos aligned as JSON.

    python benchmarks/colmap.py PHOTOS

It imports nothing of Overfly's, so it can run in an environment of its own.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import pycolmap

SIDE, FEATURES, NEIGHBOURS = 1200, 2500, 16


def align(photos: Path) -> dict[str, float]:
    names = sorted(path.name for path in photos.iterdir() if path.suffix.lower() == ".jpg")
    pycolmap.logging.minloglevel = 2
    with tempfile.TemporaryDirectory() as folder:
        database, start = Path(folder, "features.db"), time.process_time()
        # One thread, as Overfly has: threads that wait for each other would add to its CPU time.
        extraction = {"max_image_size": SIDE, "num_threads": 1, "sift": {"max_num_features": FEATURES}}
        pycolmap.extract_features(
            database, photos, names, pycolmap.CameraMode.SINGLE, extraction_options=extraction
        )
        pycolmap.match_spatial(database, {"num_threads": 1}, {"max_num_neighbors": NEIGHBOURS})
        models = pycolmap.incremental_mapping(database, photos, folder, {"num_threads": 1})
        seconds = time.process_time() - start
    return {"seconds": seconds, "aligned": max((m.num_reg_images() for m in models.values()), default=0)}


if __name__ == "__main__":
    print(json.dumps(align(Path(sys.argv[1]))))
