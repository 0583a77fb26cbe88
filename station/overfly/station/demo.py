"""The whole of Overfly on synthetic ground: train, fly, subscribe and map."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.imaging.overlay import draw_mask
from overfly.shared.messages import Preview
from overfly.shared.model import model_file
from overfly.shared.model.grid import UNKNOWN
from overfly.shared.pixels import Bytes
from overfly.shared.results import check_outputs, write_result
from overfly.shared.seals import ResultKind, png_result
from overfly.station.export import export
from overfly.station.ports import reserved_port
from overfly.station.simulator.camera import ground_resolution
from overfly.station.simulator.landscape.layout import CLASSES
from overfly.station.simulator.realtime.flight import fly
from overfly.station.simulator.report import Report
from overfly.station.simulator.scenery import Scenery, synthetic_ground
from overfly.station.simulator.scoring import paint_zones
from overfly.station.simulator.settings import Settings, SimulationError
from overfly.station.simulator.survey import Survey
from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.fit import Progress, silent
from overfly.trainer.training import train

FLIGHT = Settings(speed=70, rate=6, tilt=3, gps_noise=0.3, light=-0.2)  # in a hurry: someone is waiting
TILE = 8
LANDSCAPES, PHOTOS = 3, 5  # to train on: so many photos of each
FILES = {
    "overlay.png": "a frame, and how the daemon labelled it",
    "map.png": "the flight, and the zones that the subscriber received",
    "map.geojson": "those zones, for a GIS",
    "model.ofm": "the model, for `overfly simulate --model`",
}


def run(
    folder: Path,
    seed: int = 0,
    progress: Progress = silent,
    before_flight: Callable[[Scenery, str], None] | None = None,
) -> Report:
    """Train on synthetic ground, fly over it, and return the flight's report.

    Leaves FILES in the folder. `before_flight` is told the ground, and where the daemon will publish.
    """
    folder.mkdir(parents=True, exist_ok=True)
    overlay, picture, zones, model = (folder / name for name in FILES)
    kinds = ResultKind.PICTURE, ResultKind.MAP, ResultKind.MAP, ResultKind.MODEL
    check_outputs(zip((overlay, picture, zones, model), kinds, strict=True))
    model_file.save(
        train(_photos(seed + 1, progress), tile=TILE, seed=seed, teacher=False, progress=progress).model,
        model,
    )
    survey = Survey(synthetic_ground(seed), replace(FLIGHT, seed=seed))
    previews: list[Preview] = []
    with reserved_port() as port:
        endpoint = f"tcp://127.0.0.1:{port}"
        if before_flight:
            before_flight(survey.ground, endpoint)
        outcome = fly(survey, model, endpoint, progress, previews.append)
    if not (previews and outcome.map and outcome.map.zones):
        raise SimulationError(
            "The daemon fell too far behind to map anything. Try again on a quieter machine."
        )
    _save(overlay, _overlay(max(previews, key=_variety)), ResultKind.PICTURE)
    _save(picture, _map_picture(survey, outcome.map), ResultKind.MAP)
    export(outcome.map, zones)
    return Report.of(survey, outcome)


def _photos(first_seed: int, progress: Progress) -> Dataset:
    """Labelled photos of other landscapes than the one to be mapped, taken by the same camera."""
    examples = []
    for index in range(LANDSCAPES):
        survey = Survey(synthetic_ground(first_seed + index), Settings())
        for time in np.linspace(0.05, 0.95, PHOTOS) * survey.duration:
            mask = survey.truth(time)
            examples.append(
                Example(
                    name=f"landscape {first_seed + index} at {time:.0f} s",
                    size=survey.settings.size,
                    areas=np.bincount(mask.ravel(), minlength=len(CLASSES))[: len(CLASSES)],
                    read_image=survey.photo(time).copy,
                    read_mask=mask.copy,
                    ground_resolution=ground_resolution(survey.settings),
                )
            )
        progress("Photographing landscapes to train on", index + 1, LANDSCAPES)
    return Dataset(CLASSES, tuple(examples))


def _variety(preview: Preview) -> int:
    """High for a frame that shows every class and little that is unknown."""
    counts = np.bincount(np.frombuffer(preview.labels, np.uint8), minlength=UNKNOWN + 1)
    return int(counts[: len(CLASSES)].min() - counts[UNKNOWN])


def _overlay(preview: Preview) -> Bytes:
    frame = cv2.imdecode(np.frombuffer(preview.jpeg, np.uint8), cv2.IMREAD_COLOR)
    assert frame is not None
    labels = np.frombuffer(preview.labels, np.uint8).reshape(preview.shape)
    rows, columns = ((np.arange(side) / preview.tile).astype(int) for side in preview.size[::-1])
    return np.hstack([frame, draw_mask(frame, labels[rows][:, columns], preview.classes)])


def _map_picture(survey: Survey, zone_map: ZoneMap) -> Bytes:
    ground = survey.ground
    poses = map(survey.pose, np.linspace(0, survey.duration, 300))
    track = np.rint(ground.to_pixels([(pose.longitude, pose.latitude) for pose in poses])).astype(np.int32)
    flown = cv2.polylines(ground.image.copy(), [track], False, (255, 255, 255), 4, cv2.LINE_AA)
    cv2.circle(flown, track[0].tolist(), 12, (255, 255, 255), cv2.FILLED, cv2.LINE_AA)
    pale = cv2.cvtColor(cv2.cvtColor(ground.image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    both = np.hstack([flown, draw_mask(pale, paint_zones(zone_map, ground, CLASSES), CLASSES)])
    return cv2.resize(both, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA)


def _save(path: Path, bgr: Bytes, kind: ResultKind) -> None:
    write_result(path, png_result(Image.fromarray(bgr[..., ::-1]), kind))
