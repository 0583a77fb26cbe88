"""Put each Brighton label file beside a copy of its photo, reduced to the size that the polygons fit."""

import argparse
import json
import shutil
from pathlib import Path

from PIL import Image

LABELS = Path(__file__).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="the flight's folder of DJI_*.JPG")
    parser.add_argument("out", type=Path, help="gets a folder for each set of labels")
    options = parser.parse_args()
    for labels in sorted(LABELS.glob("*/*.json")):
        stated = json.loads(labels.read_bytes())
        original = options.photos / stated["imagePath"]
        folder = options.out / labels.parent.name
        if not original.is_file():
            parser.error(f"{original} is missing; expected the photos of the Brighton Beach flight")
        if folder.resolve() == options.photos.resolve():
            parser.error(f"the copies would replace the photos in {folder}; choose another folder")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(labels, folder)
        with Image.open(original) as photo:
            reduced = photo.resize((stated["imageWidth"], stated["imageHeight"]), Image.Resampling.BOX)
            # The lens is in EXIF and the height in XMP: they give the model its ground resolution.
            reduced.save(folder / original.name, quality=95, exif=photo.info["exif"], xmp=photo.info["xmp"])


if __name__ == "__main__":
    main()
