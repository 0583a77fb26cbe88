"""The correction loop on the Brighton flight, with the polygons of docs/brighton standing in for a user."""

import shutil
from pathlib import Path

from overfly.shared.recognizer import Recognizer
from overfly.trainer.readers import read_datasets
from overfly.trainer.scoring.evaluation import evaluate
from overfly.trainer.training import train

POLYGONS = Path(__file__).parents[2] / "docs" / "brighton"


class Brighton:
    """The photos of `test/` are kept out of the flight, so they are neither suggested nor trained on."""

    def __init__(self, photos, folder):
        self.flight, test = folder / "flight", folder / "test"
        self.flight.mkdir()
        shutil.copytree(POLYGONS / "test", test)
        for photo in sorted(photos.glob("*.JPG")):
            shutil.copyfile(
                photo, (test if (test / f"{photo.stem}.json").exists() else self.flight) / photo.name
            )
        self._test = read_datasets([test])

    def start(self, labels, *names):
        labels.mkdir()
        for name in names:
            shutil.copyfile(self.flight / name, labels / name)
        return self.label_and_train(labels)

    def label_and_train(self, labels):
        for photo in labels.glob("*.JPG"):
            (polygons,) = POLYGONS.glob(f"*/{photo.stem}.json")
            shutil.copyfile(polygons, labels / polygons.name)
        return Recognizer(train(read_datasets([labels]), teacher=False).model)

    def score(self, recognizer):
        return evaluate(recognizer, self._test)
