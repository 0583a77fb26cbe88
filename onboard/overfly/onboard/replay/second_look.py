"""Classifies again the frames whose height turned out to be other than was thought at first."""

from collections.abc import Callable

from overfly.onboard.pipeline.geometry.view import View
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.onboard.sources import Source

_SLACK = 1.25  # training covers a scale that is out by this much


def look_again(pipeline: Pipeline, views: dict[int, View], reopen: Callable[[], Source]) -> dict[int, float]:
    """`views` are the solved ones, by frame. `reopen` gives the flight's frames again, as they were.

    Returns the unrecognised share of each frame that was classified again.
    """
    assert pipeline.recognizer
    model, samples = pipeline.recognizer.model, pipeline.mapping.samples
    ratios = {
        i: pipeline.scale_for(view.ground_resolution) * samples[i].tiles.side * model.split / model.tile
        for i, view in views.items()
    }
    wrong = {index for index, ratio in ratios.items() if not 1 / _SLACK <= ratio <= _SLACK}
    if not wrong or pipeline.camera.scale or not model.ground_resolution:
        return {}
    unrecognised = {}
    with reopen() as source:
        for frame in source.only(wrong):
            grid = pipeline.tiles_of(frame, views[frame.index].ground_resolution)
            pipeline.mapping.retile(frame.index, pipeline.ballot(grid))
            unrecognised[frame.index] = grid.unrecognised
    return unrecognised
